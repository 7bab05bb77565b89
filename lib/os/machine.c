#include "os/machine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "os/boot.h"
#include "os/clock.h"
#include "os/process.h"

/* Holds the supervisor's own pid, so that it means nothing to another process. */
constexpr char SUPERVISOR_VARIABLE[] = "LASTCALL_MACHINE_SUPERVISOR";
/* Holds the signal that asked for the power-off, for the program that carries it out. */
constexpr char POWER_VARIABLE[] = "LASTCALL_MACHINE_POWER";

/* As busybox sends them. The kernel sends SIGINT for Ctrl-Alt-Del. */
constexpr int SIGNAL_HALT = SIGUSR1;
constexpr int SIGNAL_POWER_OFF = SIGUSR2;
constexpr int SIGNAL_REBOOT = SIGTERM;

constexpr usec_t RETRY_FIRST_US = 100 * USEC_PER_MS;
constexpr usec_t RETRY_LONGEST_US = 60 * USEC_PER_SEC;
/* For processes that no service accounts for. */
constexpr usec_t STRAY_GRACE_US = 5 * USEC_PER_SEC;

struct init {
	sigset_t signals;
	pid_t child;
	int wait_status;
	int power_signal; /* 0 while the machine is to stay up */
};

static void say(const char *text) {
	dprintf(STDERR_FILENO, "lastcall: %s\n", text);
}

static int number_in(const char *variable) {
	const char *text = getenv(variable);
	int64_t number = 0;
	struct error ignored;
	return text != nullptr && parse_number(text, 1, INT32_MAX, &number, &ignored) == 0
	               ? (int)number
	               : 0;
}

static void set_number(const char *variable, int number) {
	char text[16];
	snprintf(text, sizeof(text), "%d", number);
	setenv(variable, text, true);
}

/* The installed file may be newer than we are, or gone. */
static void exec_lastcall(char **argv) {
	execv(process_own_path(), argv);
	execv("/proc/self/exe", argv);
}

static void start_child(struct init *init, char **argv) {
	init->wait_status = W_EXITCODE(RESULT_FAILED, 0);
	pid_t pid = fork();
	if (pid == 0) {
		/* Signals stay blocked, so one that comes during its start-up waits for it. */
		set_number(SUPERVISOR_VARIABLE, getpid());
		exec_lastcall(argv);
		_exit(RESULT_NOT_EXECUTABLE);
	}
	init->child = pid > 0 ? pid : 0;
}

/* Returns whether any child is left. */
static bool reap(struct init *init) {
	int status = 0;
	pid_t pid;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == init->child) {
			init->child = 0;
			init->wait_status = status;
		}
	}
	return pid == 0;
}

static void pass_on(const struct init *init, int signal) {
	if (init->child != 0) {
		kill(init->child, signal);
	}
}

/* Returns the signal that it has dealt with, or 0 once it is `until`. */
static int take_signal(struct init *init, usec_t until) {
	usec_t left = usec_min(until - clock_now(), RETRY_LONGEST_US);
	struct timespec timeout = clock_timespec(left > 0 ? left : 0);
	siginfo_t info = {};
	int signal = sigtimedwait(&init->signals, &info, until != USEC_NEVER ? &timeout : nullptr);
	/* It is stopping already. */
	bool from_supervisor = init->child != 0 && info.si_pid == init->child;
	switch (signal) {
	case SIGCHLD:
		reap(init);
		break;
	case SIGHUP:
		pass_on(init, SIGHUP);
		break;
	case SIGINT:
	case SIGNAL_REBOOT:
	case SIGNAL_HALT:
	case SIGNAL_POWER_OFF:
	case SIGPWR:
		if (init->power_signal == 0 || signal != SIGNAL_POWER_OFF || !from_supervisor) {
			init->power_signal = signal;
		}
		if (!from_supervisor) {
			pass_on(init, SIGTERM);
		}
		break;
	default:
		break;
	}
	return signal > 0 ? signal : 0;
}

static void run_child(struct init *init, char **argv) {
	start_child(init, argv);
	while (init->child != 0) {
		take_signal(init, USEC_NEVER);
	}
	/* Its last request may still be pending. */
	while (take_signal(init, 0) != 0) {
	}
}

static void supervise(struct init *init, char **argv) {
	for (usec_t pause = RETRY_FIRST_US; init->power_signal == 0;
	     pause = usec_min(2 * pause, RETRY_LONGEST_US)) {
		usec_t began = clock_now();
		run_child(init, argv);
		if (init->power_signal != 0) {
			return;
		}
		if (clock_now() - began > pause) {
			pause = RETRY_FIRST_US;
		}
		struct error notice;
		error_set(&notice, 0, "the supervisor has %s; starting it again in %s",
		          WIFSIGNALED(init->wait_status) ? "crashed" : "failed",
		          format_duration(pause).text);
		say(notice.text);
		usec_t until = clock_now() + pause;
		while (init->power_signal == 0 && clock_now() < until &&
		       take_signal(init, until) != SIGHUP) {
		}
	}
}

static void stop_strays(struct init *init, int signal) {
	kill(-1, signal);
	kill(-1, SIGCONT);
	usec_t until = clock_now() + STRAY_GRACE_US;
	while (reap(init) && clock_now() < until) {
		take_signal(init, until);
	}
}

[[noreturn]] static void power_down(int signal) {
	bool restart = signal == SIGNAL_REBOOT || signal == SIGINT;
	boot_remount_read_only();
	say(restart ? "rebooting" : signal == SIGNAL_HALT ? "halting" : "powering off");
	reboot(restart ? RB_AUTOBOOT : signal == SIGNAL_HALT ? RB_HALT_SYSTEM : RB_POWER_OFF);
	for (;;) {
		pause();
	}
}

/* The kernel hands init each word of its command line that it does not know, such as "splash". */
static char **arguments_from(char **argv) {
	static char *plain[] = {"lastcall", "run", nullptr};
	while (argv[1] != nullptr && argv[1][0] != '-' && strcmp(argv[1], "run") != 0) {
		argv[1] = argv[0];
		argv++;
	}
	return argv[1] != nullptr ? argv : plain;
}

void machine_init(char **argv) {
	/* This fails in every pid namespace but the machine's own. */
	if (getpid() != 1 || reboot(RB_DISABLE_CAD) < 0) {
		return;
	}
	if (number_in(POWER_VARIABLE) != 0) {
		power_down(number_in(POWER_VARIABLE));
	}
	struct init init = {};
	sigfillset(&init.signals);
	sigprocmask(SIG_SETMASK, &init.signals, nullptr);
	boot_prepare();
	supervise(&init, arguments_from(argv));
	if (WIFSIGNALED(init.wait_status)) {
		run_child(&init, (char *[]){"lastcall", "shutdown", nullptr});
	}
	stop_strays(&init, SIGTERM);
	stop_strays(&init, SIGKILL);
	/* If an update has replaced our program or libc, using the old file keeps its disk busy. */
	set_number(POWER_VARIABLE, init.power_signal);
	execv(process_own_path(), (char *[]){"lastcall", nullptr});
	power_down(init.power_signal);
}

static bool tell_init(int signal) {
	return number_in(SUPERVISOR_VARIABLE) == getpid() && kill(1, signal) == 0;
}

int machine_request_reboot(struct error *error) {
	return tell_init(SIGNAL_REBOOT)
	               ? 0
	               : error_set(error, EPERM,
	                           "lastcall is not this machine's init, so it cannot reboot it");
}

void machine_note_shutdown() {
	(void)tell_init(SIGNAL_POWER_OFF);
}
