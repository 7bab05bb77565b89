#include "supervisor/loop.h"

#include <errno.h>
#include <malloc.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "log/log.h"
#include "net/listeners.h"
#include "os/clock.h"
#include "os/loop.h"
#include "os/spawn.h"
#include "os/thread.h"
#include "supervisor/alarm.h"
#include "supervisor/signals.h"
#include "supervisor/supervisor.h"
#include "supervisor/sweep.h"

/* When many stop, the first are cleared away while the other cores are busy ending the rest. */
constexpr size_t SLOTS_PER_BATCH = 32;

static void on_alarm(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	uint64_t expirations = 0;
	(void)!read(io->fd, &expirations, sizeof(expirations));
	CONTAINER_OF(io, struct supervisor, alarm)->alarm_us = USEC_NEVER;
}

int loop_begin(struct supervisor *supervisor, struct error *error) {
	supervisor->loop = loop_create(EVFLAG_NOSIGMASK);
	/* The loop's own timeout may be late by a thousandth: 10 ms, for a grace of 10 s. */
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (supervisor->loop == nullptr || fd < 0) {
		return error_system(error, errno, "cannot make the event loop");
	}
	supervisor->alarm_us = USEC_NEVER;
	ev_io_init(&supervisor->alarm, on_alarm, fd, EV_READ);
	ev_io_start(supervisor->loop, &supervisor->alarm);
	return 0;
}

static void set_alarm(struct supervisor *supervisor, usec_t when) {
	if (when != supervisor->alarm_us) {
		struct itimerspec time = {.it_value =
		                                  clock_timespec(when != USEC_NEVER ? when : 0)};
		timerfd_settime(supervisor->alarm.fd, TFD_TIMER_ABSTIME, &time, nullptr);
		supervisor->alarm_us = when;
	}
}

/* Returns when it is next due. */
static usec_t settle(struct supervisor *supervisor) {
	usec_t due = USEC_NEVER;
	do {
		due = core_run(&supervisor->core, SLOTS_PER_BATCH);
		listeners_commit(supervisor->listeners);
		if (supervisor->core.interrupted) {
			children_reap_signalled();
		}
	} while (sweep_turn(supervisor) || supervisor->core.interrupted ||
	         signals_reap(supervisor));
	settings_compact(supervisor);
	systemd_update(&supervisor->systemd);
	const struct signals *signals = &supervisor->signals;
	return signals->reap_due ? usec_min(due, signals->reap_after_us) : due;
}

void loop_run(struct supervisor *supervisor) {
	bool silenced = false;
	for (usec_t due = settle(supervisor);
	     !core_finished(&supervisor->core) || alarms_finishing(); due = settle(supervisor)) {
		if (!silenced) {
			loop_silence(supervisor->loop);
			silenced = true;
		}
		/* The end of a spawn wakes no loop, so while one is fresh the loop polls. */
		bool news = spawn_collect(due > clock_now() + SPAWN_WAIT_US);
		usec_t look = spawn_next_look();
		bool queued = !list_empty(&supervisor->core.launch_queue) && spawn_has_room();
		bool busy = news || queued || look == 0;
		if (!busy && supervisor->trim_due) {
			supervisor->trim_due = false;
			malloc_trim(0);
			stack_trim();
		}
		if (!busy) {
			set_alarm(supervisor, usec_min(due, look));
		}
		ev_run(supervisor->loop, busy ? EVRUN_NOWAIT : EVRUN_ONCE);
	}
}

void loop_flush(struct supervisor *supervisor) {
	usec_t until = clock_now() + FLUSH_WAIT_US;
	supervisor->signals.repeated = false;
	logger_flush(supervisor->logger);
	while (logger_busy(supervisor->logger) && clock_now() < until &&
	       !supervisor->signals.repeated) {
		uint64_t sent = logger_sent_bytes(supervisor->logger);
		set_alarm(supervisor, until);
		ev_run(supervisor->loop, EVRUN_ONCE);
		settle(supervisor);
		logger_flush(supervisor->logger);
		if (logger_sent_bytes(supervisor->logger) != sent) {
			until = clock_now() + FLUSH_WAIT_US;
		}
	}
}
