/*
 * library-user SCENE: registers with liblastcall in one of several situations, says "waiting", and
 * prints what its function was told. It is built by the tests, against the installed library.
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lastcall.h>

static const char *scene;
static int go_on[2];

static int is(const char *name) {
	return strcmp(scene, name) == 0;
}

static void say(const char *text) {
	puts(text);
	fflush(stdout);
}

static void save(uint64_t grace_seconds) {
	char byte;
	if (is("overrun") || is("slow")) {
		say("saving");
	}
	while (is("overrun")) {
		pause();
	}
	if ((is("slow") && read(STDIN_FILENO, &byte, 1) < 0) ||
	    (is("return") && read(go_on[0], &byte, 1) < 0)) {
		exit(1);
	}
	printf("told %" PRIu64, grace_seconds);
}

static void *read_stdin(void *unused) {
	getchar();
	say("the read was interrupted");
	return unused;
}

static void let_save_go_on(void) {
	close(go_on[1]);
}

static void report_child(int exec) {
	pid_t child = fork();
	if (child == 0 && exec) {
		execlp("sh", "sh", "-c", "kill -TERM $$", (char *)NULL);
	} else if (child == 0) {
		raise(SIGTERM);
	}
	if (child == 0) {
		_exit(0);
	}
	int status = 0;
	waitpid(child, &status, 0);
	printf("child ended by signal %d\n", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

int main(int argc, char **argv) {
	scene = argc > 1 ? argv[1] : "";
	pthread_t thread;
	sigset_t all;
	sigfillset(&all);
	if (is("threads")) {
		pthread_create(&thread, NULL, read_stdin, NULL);
	}
	if (is("threads") || is("blocked")) {
		pthread_sigmask(SIG_BLOCK, &all, NULL);
	}
	int first = lastcall_on_shutdown(save);
	int second = lastcall_on_shutdown(save);
	if (first != 0 || second != -EALREADY || pipe(go_on) < 0) {
		return 1;
	}
	if (is("children")) {
		report_child(0);
		report_child(1);
	}
	int ready = lastcall_ready();
	if (ready < 0) {
		say(strerror(-ready));
		return 1;
	}
	if (is("return")) {
		atexit(let_save_go_on);
		say("waiting");
		raise(SIGTERM);
		return 7;
	}
	say("waiting");
	for (;;) {
		pause();
	}
}
