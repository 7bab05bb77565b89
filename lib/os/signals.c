#include "os/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libc refuses to touch the two signals that it keeps for threads, yet they can be inherited
 * ignored. */
static bool stop_ignoring(int signal) {
	union {
		void (*handler)(int);
		char room[64];
	} action = {0};
	if (syscall(SYS_rt_sigaction, signal, nullptr, &action, _NSIG / 8) < 0 ||
	    action.handler != SIG_IGN) {
		return false;
	}
	action.handler = SIG_DFL;
	syscall(SYS_rt_sigaction, signal, &action, nullptr, _NSIG / 8);
	return true;
}

static struct given_signals given;

struct given_signals signals_given(void) {
	return given;
}

bool signals_ignored(int signal) {
	struct sigaction action;
	return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_block(bool transparent) {
	bool hangup_ignored = false;
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
	sigset_t set;
	sigfillset(&set);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		sigdelset(&set, faults[i]);
	}
	if (!transparent) {
		sigdelset(&set, SIGTSTP);
	}
	sigset_t before;
	sigprocmask(SIG_SETMASK, &set, &before);
	if (transparent) {
		for (int signal = 1; signal <= 64; signal++) {
			given.blocked |= (uint64_t)(sigismember(&before, signal) == 1)
			                 << (signal - 1);
		}
		/* Ignoring this one would discard our children's exit statuses. */
		given.ignored = (uint64_t)stop_ignoring(SIGCHLD) << (SIGCHLD - 1);
		return false;
	}
	for (int signal = 1; signal < _NSIG; signal++) {
		if (stop_ignoring(signal) && signal == SIGHUP) {
			hangup_ignored = true;
		}
	}
	return hangup_ignored;
}

int signals_open(void) {
	sigset_t set;
	sigprocmask(SIG_BLOCK, nullptr, &set);
	int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

void signals_die_of(int signal) {
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	/* A core dump of ours would replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, nullptr);
	kill(getpid(), signal);
	sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

void signals_suspend(void) {
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, nullptr);
	kill(0, SIGTSTP);
	sigprocmask(SIG_BLOCK, &stop, nullptr);
}
