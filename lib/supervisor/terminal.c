#include "supervisor/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/signals.h"
#include "supervisor/supervisor.h"

static int open_terminal(void) {
	return open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

bool terminal_present(void) {
	[[gnu::cleanup(fd_close)]] int terminal = open_terminal();
	return terminal >= 0 || isatty(STDERR_FILENO);
}

bool terminal_is_ours(void) {
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* Returns whether `from` was in the foreground. */
static bool pass(pid_t from, pid_t to) {
	[[gnu::cleanup(fd_close)]] int terminal = open_terminal();
	int fd = terminal >= 0 ? terminal : STDIN_FILENO;
	if (tcgetpgrp(fd) != from) {
		return false;
	}
	tcsetpgrp(fd, to);
	return true;
}

void terminal_take_back(pid_t group) {
	pass(group, getpgrp());
}

void terminal_resume(pid_t group) {
	pass(getpgrp(), group);
	kill(-group, SIGCONT);
}

void terminal_child_stopped(struct supervisor *supervisor, pid_t group, int signal) {
	bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
	if (wants_terminal && pass(getpgrp(), group)) {
		kill(-group, SIGCONT);
		return;
	}
	/* PID 1 has no shell above it that could bring the command back. */
	if (supervisor->init) {
		if (signal == SIGTSTP && terminal_present()) {
			kill(-group, SIGCONT);
		}
		return;
	}
	bool was_in_front = pass(group, getpgrp());
	if (was_in_front || wants_terminal) {
		signals_suspend();
	}
	/* Where no shell controls jobs we were not stopped at all, and no SIGCONT will come. */
	if (was_in_front && signal == SIGTSTP) {
		terminal_resume(group);
	}
}
