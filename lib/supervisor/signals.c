#include "supervisor/signals.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "core/request.h"
#include "log/log.h"
#include "os/clock.h"
#include "os/loop.h"
#include "os/signals.h"
#include "supervisor/logging.h"
#include "supervisor/reload.h"
#include "supervisor/repair.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

/* To find that no child has exited, the kernel looks at each. That gets a tenth of the time. */
constexpr int REAP_PAUSE_PER_COST = 9;
constexpr usec_t REAP_PAUSE_LONGEST_US = 5 * USEC_PER_MS;

static void shut_down(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
	int signal = (int)info->ssi_signo;
	struct core *core = &supervisor->core;
	supervisor->signals.repeated = core_finished(core);
	if (signal == SIGINT && supervisor->signals.interrupted) {
		logger_note(supervisor->logger, "a second SIGINT: killing everything");
		core_kill_all(core);
		return;
	}
	supervisor->signals.interrupted |= signal == SIGINT;
	if (supervisor->mode.transparent && !core->record.shutting_down) {
		core->stop_signal = signal;
	}
	if (!core->record.shutting_down) {
		log_signal_request(supervisor, "shutdown", info);
	}
	supervisor->signals.cause = signal;
	core_shutdown(core, USEC_UNSET);
	supervisor->signals.cause = 0;
}

static void obey(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
	int signal = (int)info->ssi_signo;
	if (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT) {
		shut_down(supervisor, info);
	} else if (signal == SIGIO) {
		repair_soon(supervisor);
	} else if (signal == SIGUSR1) {
		logger_reopen(supervisor->logger);
	} else if (signal == SIGHUP && supervisor->signals.had_terminal && !terminal_present()) {
		supervisor->signals.had_terminal = false;
		if (!supervisor->signals.hangup_ignored) {
			shut_down(supervisor, info);
		}
	} else if (signal == SIGHUP) {
		log_signal_request(supervisor, "reload", info);
		reload_on_signal(supervisor);
	}
}

/* The first process of the wrapped command, which leads its process group; or 0. */
static pid_t wrapped_leader(const struct supervisor *supervisor) {
	const struct slot *slot = supervisor->core.services[0]->slots[0];
	const struct instance *instance = slot->instances[slot->record->current];
	const struct run *run = instance != nullptr ? instance->host : nullptr;
	return run != nullptr ? run->first.pid : 0;
}

static void forward(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
	int signal = (int)info->ssi_signo;
	/* A shell script's background job ignores SIGINT, so that it survives Ctrl-C. */
	if (signal == SIGTERM || (signal == SIGINT && !signals_ignored(SIGINT))) {
		shut_down(supervisor, info);
		return;
	}
	if (signal == SIGCONT && supervisor->signals.had_terminal &&
	    wrapped_leader(supervisor) > 0) {
		terminal_resume(wrapped_leader(supervisor));
		return;
	}
	if (signal == SIGUSR1) {
		logger_reopen(supervisor->logger);
	}
	const struct service *service = supervisor->core.services[0];
	for (size_t i = 0; i < service->slot_count; i++) {
		core_signal(service->slots[i], signal);
	}
}

static void on_child(struct supervisor *supervisor, const struct signalfd_siginfo *info) {
	supervisor->signals.reap_due = true;
	/* Asking for this one costs the same however many children there are. The rest can wait a
	 * turn. */
	if (info->ssi_pid > 0 && children_reap((pid_t)info->ssi_pid) > 0) {
		supervisor->sweep.due = true;
	}
	siginfo_t stop = {0};
	pid_t leader = supervisor->mode.transparent ? wrapped_leader(supervisor) : 0;
	if (leader > 0 && waitid(P_PID, (id_t)leader, &stop, WSTOPPED | WNOHANG) == 0 &&
	    stop.si_pid != 0) {
		terminal_child_stopped(supervisor, leader, stop.si_status);
	}
}

bool signals_reap(struct supervisor *supervisor) {
	struct signals *signals = &supervisor->signals;
	usec_t began_us = signals->reap_due ? clock_now() : 0;
	if (!signals->reap_due || began_us < signals->reap_after_us) {
		return false;
	}
	bool any = children_reap(-1) > 0;
	usec_t ended_us = clock_now();
	signals->reap_due = false;
	signals->reap_after_us =
		any ? 0
		    : ended_us + usec_min((ended_us - began_us) * REAP_PAUSE_PER_COST,
	                                  REAP_PAUSE_LONGEST_US);
	supervisor->sweep.due |= any;
	return any;
}

static void on_signals(struct ev_loop *loop, ev_io *io, int events) {
	struct supervisor *supervisor = CONTAINER_OF(io, struct supervisor, signals.io);
	io_revive(loop, io, events);
	struct signalfd_siginfo infos[8];
	ssize_t size = read(io->fd, infos, sizeof(infos));
	for (ssize_t i = 0; i < size / (ssize_t)sizeof(infos[0]); i++) {
		int signal = (int)infos[i].ssi_signo;
		bool own_doing = (signal == SIGPIPE || signal == SIGXFSZ) &&
		                 (pid_t)infos[i].ssi_pid == getpid();
		if (signal == SIGCHLD) {
			on_child(supervisor, &infos[i]);
		} else if (!supervisor->mode.transparent) {
			obey(supervisor, &infos[i]);
		} else if (!own_doing) {
			forward(supervisor, &infos[i]);
		}
	}
}

static int fatal_signal;

void signals_note_exit(const struct supervisor *supervisor, int signal) {
	/* PID 1 cannot die of its own signal. */
	fatal_signal = supervisor->mode.transparent && !supervisor->init ? signal : 0;
}

int signals_end_like_command(int exit_code) {
	if (fatal_signal != 0 && exit_code == 128 + fatal_signal) {
		signals_die_of(fatal_signal);
	}
	return exit_code;
}

int signals_begin(struct supervisor *supervisor, struct error *error) {
	int fd = signals_open();
	if (fd < 0) {
		return error_system(error, -fd, "cannot listen for signals");
	}
	supervisor->signals.had_terminal = terminal_present();
	ev_io_init(&supervisor->signals.io, on_signals, fd, EV_READ);
	ev_io_start(supervisor->loop, &supervisor->signals.io);
	return 0;
}
