/* Loggers are killed at random moments while a service writes in pieces that ignore line ends. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "rig.h"

#define LINE_COUNT scale(80000, 400000)
#define FILLER " abcdefghijklmnopqrstuvwxyz abcdefghijklmnopqrstuvwxyz "

static struct service_config web;

static struct service_config *find(void *data, uint64_t fingerprint) {
	return fingerprint == web.fingerprint ? data : nullptr;
}

static size_t draw(size_t limit) {
	static uint64_t state = 1;
	state = state * UINT64_C(6364136223846793005) + 1;
	return (size_t)(state >> 33) % limit;
}

static void write_in_pieces(int fd) {
	add_numbers(&rig.text, FILLER, 0, LINE_COUNT);
	for (size_t at = 0; at < rig.text.length;) {
		size_t size = 1 + draw(draw(20) == 0 ? 100000 : 100);
		size = size < rig.text.length - at ? size : rig.text.length - at;
		CHECK_NUMBER(write(fd, rig.text.data + at, size), (long long)size);
		at += size;
		usleep(draw(4) == 0); /* lets a logger see the piece alone */
	}
}

static struct capture *resume(void) {
	rig_recover();
	struct capture *capture = nullptr;
	struct capture_spec spec = spec_for(&web, 0);
	struct error error;
	CHECK_NUMBER(capture_resume(&capture, rig.logger, &spec, getpid(), &error), 0);
	logger_resume_closed(rig.logger, find, &web);
	return capture;
}

static pid_t fork_bound(void) {
	pid_t pid = fork();
	CHECK(pid >= 0 && (pid > 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0));
	return pid;
}

static void check_killing(const char *path) {
	web = service_for("web", path, LOG_FORMAT_PREFIX);
	struct writer writer = writer_open(&web, 0);
	rig_recover();
	pid_t service = fork_bound();
	if (service == 0) {
		write_in_pieces(writer.fds[0]);
		_exit(0);
	}
	while (waitpid(service, nullptr, WNOHANG) == 0) {
		pid_t supervisor = fork_bound();
		if (supervisor == 0) {
			resume();
			ev_run(rig.loop, 0);
		}
		usleep((useconds_t)draw(4000));
		int status = 0;
		kill(supervisor, SIGKILL);
		CHECK(waitpid(supervisor, &status, 0) > 0 && WIFSIGNALED(status));
	}
	capture_close(resume());
	settle();

	unsigned long next = 0;
	const char *head = "web | " FILLER;
	for (const char *line = contents(path != nullptr ? path : "console"); *line != '\0';) {
		CHECK(strncmp(line, head, strlen(head)) == 0);
		char *end = nullptr;
		unsigned long number = strtoul(line + strlen(head), &end, 10);
		CHECK(*end == '\n' && number <= next);
		next += number == next;
		line = end + 1;
	}
	CHECK_NUMBER(next, LINE_COUNT);
}

static void killed_while_writing_a_file(void) {
	check_killing("log");
}

static void killed_while_writing_the_console(void) {
	check_killing(nullptr);
}

static void output_outlives_its_service(void) {
	web = service_for("web", nullptr, LOG_FORMAT_PREFIX);
	struct writer writer = writer_open(&web, 0);
	say(&writer, "half ");
	put(writer.fds[0], "and unread");
	rig_recover();
	logger_resume_closed(rig.logger, find, nullptr);
	settle();
	CHECK_TEXT(contents("console"), "(removed) | half and unread\n");
	CHECK(contents("state/line.2") == nullptr && !logger_busy(rig.logger));
}

int main(void) {
	RUN(killed_while_writing_a_file);
	RUN(killed_while_writing_the_console);
	RUN(output_outlives_its_service);
	return 0;
}
