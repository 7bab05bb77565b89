#include "os/signals.h"

#include <errno.h>
#include <signal.h>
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

bool signals_block(bool take_stops) {
	bool hangup_ignored = false;
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
	sigset_t set;
	sigfillset(&set);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		sigdelset(&set, faults[i]);
	}
	if (!take_stops) {
		sigdelset(&set, SIGTSTP);
	}
	sigprocmask(SIG_SETMASK, &set, nullptr);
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

void signals_suspend(void) {
	sigset_t stop;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, nullptr);
	kill(0, SIGTSTP);
	sigprocmask(SIG_BLOCK, &stop, nullptr);
}
