/*
 * No one can see that another process has had a signal. So a second process sleeps in the unit: if
 * systemd's SIGTERM reaches that one, it has reached the command too.
 */
#include "supervisor/kill_mode.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "log/journal.h"
#include "os/tree.h"

static void close_other(void *data, int fd, int folder_fd) {
	if (fd != STDERR_FILENO && fd != folder_fd) {
		close(fd);
	}
}

[[noreturn]] static void watch(pid_t wrapper, const char *name) {
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "lastcall-watch");
	setsid();
	/* A copy of a listener would keep its port open. */
	for_each_number_in("/proc/self/fd", close_other, nullptr);
	sigset_t term;
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	siginfo_t info = {.si_pid = wrapper};
	while (getppid() == wrapper && sigwaitinfo(&term, &info) < 0) {
	}
	if (info.si_pid != wrapper) {
		dprintf(STDERR_FILENO,
		        "%sSIGTERM was sent to every process at once, so %s got it before its "
		        "drain and its hook; set KillMode=mixed in the unit\n",
		        warning_prefix(), name);
	}
	_exit(0);
}

void kill_mode_watch(const struct service_config *command) {
	bool ordered = command->shared->on_shutdown != nullptr || command->listen_count > 0 ||
	               command->shared->drain_delay_us > 0 || command->drain_signal != 0 ||
	               command->stop_signal != SIGTERM;
	if (ordered && (getenv("INVOCATION_ID") != nullptr || getenv("NOTIFY_SOCKET") != nullptr)) {
		pid_t wrapper = getpid();
		if (fork() == 0) {
			watch(wrapper, command->name);
		}
	}
}
