/* Runs each job when it is due. The due time is saved, so a takeover neither repeats nor loses one.
 */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "config/schedule.h"
#include "core/host.h"
#include "core/view.h"
#include "supervisor/logging.h"
#include "supervisor/supervisor.h"

constexpr usec_t MINUTE_US = 60 * USEC_PER_SEC;
/* As in cron: a clock that is set back by more than this was wrong, and fixed times come again. */
constexpr usec_t CORRECTION_US = 180 * MINUTE_US;
/* A run that seems this late was planned before the clock was first set. */
constexpr usec_t LATE_MAX_US = MINUTE_US * 60 * 24 * 366;

struct job_timer {
	ev_periodic periodic;
	ev_tstamp at; /* until the loop has been told; then 0 */
	struct supervisor *supervisor;
	uint32_t row;
	uint64_t
		settings; /* a hash of the schedule and zone that the due time is for; 0: unknown */
};

/* By row; nullptr where no job has been. */
static struct job_timer **timers;
static size_t timer_count;

/*
 * The loop asks once when the timer starts, and again whenever the clock is set or the machine
 * resumes. Then the timer expires at once, and the due time is looked at anew.
 */
static ev_tstamp when(ev_periodic *periodic, ev_tstamp now) {
	struct job_timer *timer = CONTAINER_OF(periodic, struct job_timer, periodic);
	ev_tstamp at = timer->at > now ? timer->at : now;
	timer->at = 0;
	return at;
}

static void start_timer(struct job_timer *timer, usec_t after_us) {
	struct ev_loop *loop = timer->supervisor->loop;
	ev_now_update(loop);
	timer->at = ev_now(loop) + (double)after_us / USEC_PER_SEC;
	ev_periodic_again(loop, &timer->periodic);
}

struct job {
	struct schedule schedule;
	const char *zone;
	usec_t now_us;
};

/* False if the slot has no schedule that is on. */
static bool job_of(struct slot *slot, struct job *job) {
	const struct service_config *config = slot != nullptr ? slot->service->config : nullptr;
	struct error checked_by_the_config;
	if (config == nullptr || config->shared->schedule == nullptr || !slot->record->scheduled) {
		return false;
	}
	job->zone = config->shared->timezone;
	job->now_us = host_wall_time(slot->service->core);
	return schedule_parse(config->shared->schedule, &job->schedule, &checked_by_the_config) ==
	       0;
}

static usec_t next_after(const struct job *job, usec_t after_us) {
	return schedule_next(&job->schedule, job->zone, after_us);
}

/* However many runs were missed, one is made. An interval keeps its phase unless that one is late.
 */
static usec_t next_after_run(const struct job *job, usec_t due_us) {
	bool in_phase = job->now_us - due_us < job->schedule.every_us / 2;
	return next_after(job, in_phase ? due_us : job->now_us);
}

/* If the clock has been set back a little, the times that come before `due_us` have had their run.
 */
static usec_t next_after_step(const struct job *job, usec_t due_us) {
	usec_t repeated_us = job->schedule.every_us > 0 ? 0
	                     : job->schedule.fixed_time ? CORRECTION_US
	                                                : MINUTE_US;
	return next_after(job, job->now_us + repeated_us) >= due_us ? due_us
	                                                            : next_after(job, job->now_us);
}

/* The config may have changed since a supervisor before us saved `due_us`. */
static usec_t next_after_takeover(const struct job *job, usec_t due_us) {
	usec_t next_us = next_after(job, job->now_us);
	bool on_schedule =
		job->schedule.every_us > 0 || (due_us > 0 && next_after(job, due_us - 1) == due_us);
	return on_schedule ? usec_min(due_us, next_us) : next_us;
}

static void wait_until(struct job_timer *timer, struct slot *slot, const struct job *job,
                       usec_t due_us) {
	usec_t saved_us = due_us != USEC_NEVER ? due_us : 0;
	if (slot->record->due_us != saved_us) {
		core_set_due(slot, saved_us);
	}
	if (due_us != USEC_NEVER) {
		start_timer(timer, due_us - job->now_us);
	}
}

static void on_timer(struct ev_loop *loop, ev_periodic *periodic, int events) {
	struct job_timer *timer = CONTAINER_OF(periodic, struct job_timer, periodic);
	struct slot *slot = timer->supervisor->slots[timer->row];
	struct job job;
	ev_periodic_stop(loop, periodic);
	if (!job_of(slot, &job)) {
		return;
	}
	usec_t due_us = slot->record->due_us;
	if (due_us > job.now_us) {
		due_us = next_after_step(&job, due_us);
	} else if (job.now_us - due_us > LATE_MAX_US) {
		due_us = next_after(&job, job.now_us);
	} else {
		due_us = next_after_run(&job, due_us);
		core_run_job(slot, due_us != USEC_NEVER ? due_us : 0);
	}
	wait_until(timer, slot, &job, due_us);
}

static struct job_timer *timer_of(const struct slot *slot) {
	return slot->host_row < timer_count ? timers[slot->host_row] : nullptr;
}

static struct job_timer *add_timer(struct supervisor *supervisor, const struct slot *slot) {
	if (slot->host_row >= timer_count) {
		void *grown = array_extend(timers, &timer_count, supervisor->slot_capacity,
		                           sizeof(struct job_timer *));
		if (grown == nullptr) {
			return nullptr;
		}
		timers = grown;
	}
	struct job_timer *timer = timers[slot->host_row] = malloc(sizeof(*timer));
	if (timer != nullptr) {
		*timer = (struct job_timer){.supervisor = supervisor, .row = slot->host_row};
		ev_periodic_init(&timer->periodic, on_timer, 0, 0, when);
	}
	return timer;
}

static uint64_t hash_settings(const struct service_config *config) {
	return hash_text(config->shared->schedule) ^ hash_text(config->shared->timezone ?: "");
}

void host_schedule_changed(struct slot *slot) {
	struct supervisor *supervisor = slot->service->core->host;
	struct job_timer *timer = timer_of(slot);
	struct job job;
	if (!job_of(slot, &job)) {
		if (timer != nullptr) {
			ev_periodic_stop(supervisor->loop, &timer->periodic);
		}
		if (slot->record->due_us != 0) {
			core_set_due(slot, 0);
		}
		return;
	}
	if (timer == nullptr && (timer = add_timer(supervisor, slot)) == nullptr) {
		log_supervisor(
			supervisor, LOG_ERR,
			"%s: out of memory, so its schedule is off until `start` or `reload`",
			slot_label(slot).text);
		return;
	}
	uint64_t settings = hash_settings(slot->service->config);
	usec_t due_us = slot->record->due_us;
	if (due_us != 0 && timer->settings == 0) {
		due_us = next_after_takeover(&job, due_us);
	} else if (due_us == 0 || timer->settings != settings) {
		due_us = next_after(&job, job.now_us);
	}
	timer->settings = settings;
	ev_periodic_stop(supervisor->loop, &timer->periodic);
	wait_until(timer, slot, &job, due_us);
}
