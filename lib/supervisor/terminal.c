#include "supervisor/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/signals.h"
#include "supervisor/run.h"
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

/*
 * Ctrl-C goes to the command's process group, and the command may end in any way that it likes. So
 * where it would be restarted, a process of ours waits in that group to die of the signal.
 */
static struct child witness;
static bool interrupted;

static bool is_interrupt(int wait_status) {
	return wait_status != WAIT_STATUS_UNKNOWN && WIFSIGNALED(wait_status) &&
	       WTERMSIG(wait_status) == SIGINT;
}

static void witness_exited(struct child *child, int wait_status) {
	interrupted |= is_interrupt(wait_status);
}

static bool may_restart(const struct run *run) {
	return run->instance->config->restart != RESTART_NEVER;
}

void terminal_command_started(const struct run *run) {
	pid_t group = run->first.pid;
	if (!may_restart(run) || witness.pid != 0 || tcgetpgrp(STDIN_FILENO) < 0) {
		return;
	}
	pid_t pid = fork();
	if (pid == 0) {
		sigset_t others;
		sigfillset(&others);
		sigdelset(&others, SIGINT);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		syscall(SYS_close_range, 0, ~0U, 0);
		sigsuspend(&others);
		_exit(0);
	}
	if (pid > 0) {
		setpgid(pid, group);
		witness.exited = witness_exited;
		child_watch(&witness, pid);
	}
}

bool terminal_command_exited(const struct run *run, int wait_status) {
	bool was_in_front = pass(run->record->processes[ROLE_FIRST].pid, getpgrp());
	int status = 0;
	if (witness.pid != 0 && kill(witness.pid, SIGKILL) == 0 &&
	    waitpid(witness.pid, &status, 0) > 0) {
		witness_exited(&witness, status);
	}
	child_forget(&witness);
	return may_restart(run) && (interrupted || (was_in_front && is_interrupt(wait_status)));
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
