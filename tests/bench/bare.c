/*
 * bare COUNT PROGRAM [capture]: the floor for any supervisor. It spawns, respawns, and on SIGTERM
 * stops all. With `capture`, it also does the kernel's part of what lastcall adds: each service has
 * a pipe that is watched, and a second process shares the descriptors.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/sched.h>

static int epoll = -1;

static pid_t spawn(char *program) {
	int ends[2] = {-1, STDOUT_FILENO};
	if (epoll >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
		epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN});
	}
	char *argv[] = {program, nullptr};
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	pid_t pid = vfork();
	if (pid == 0) {
		dup2(ends[1], STDOUT_FILENO);
		execv(program, argv);
		_exit(127);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	if (ends[0] >= 0) {
		close(ends[1]);
	}
	return pid;
}

static pid_t start_second_process(void) {
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (pid == 0) {
		pause();
		_exit(0);
	}
	return pid;
}

static volatile sig_atomic_t stopping;

static void on_term(int signal) {
	stopping = 1;
}

int main(int argc, char **argv) {
	size_t count = argc > 2 ? strtoul(argv[1], nullptr, 10) : 0;
	pid_t *pids = calloc(count + 1, sizeof(pid_t));
	if (pids == nullptr) {
		return 1;
	}
	pid_t second = argc > 3 ? start_second_process() : 0;
	epoll = argc > 3 ? epoll_create1(EPOLL_CLOEXEC) : -1;
	sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, nullptr);
	for (size_t i = 0; i < count; i++) {
		pids[i] = spawn(argv[2]);
	}
	while (!stopping) {
		pid_t pid = wait(nullptr);
		for (size_t i = 0; pid > 0 && i < count; i++) {
			pids[i] = pids[i] == pid ? spawn(argv[2]) : pids[i];
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (pids[i] > 0) {
			kill(pids[i], SIGTERM);
		}
	}
	while (count > 0 && wait(nullptr) > 0) {
		count--;
	}
	/* It holds the descriptors until the last service has gone. */
	if (second > 0 && kill(second, SIGKILL) == 0) {
		wait(nullptr);
	}
	free(pids);
	return 0;
}
