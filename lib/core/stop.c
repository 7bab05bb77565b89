/* The five stopping steps. Every stop takes them, whatever caused it, under one deadline. */
#include <signal.h>

#include "base/units.h"
#include "core/deploy.h"
#include "core/internal.h"

constexpr usec_t GRACE_USUAL_US = 10 * USEC_PER_SEC;

struct schedule {
	usec_t delay_until_us, drain_until_us, deadline_us;
};

/* It is of a release that has failed, and one of the old release is ready beside it. */
static bool turned_down(const struct instance *instance) {
	const struct slot *slot = instance->slot;
	return instance == slot_other(slot) && in_phase(slot_current(slot), PHASE_READY) &&
	       (instance->record->candidate || slot_reverting(slot));
}

static struct schedule schedule_from_now(const struct instance *instance, usec_t grace_us) {
	const struct service_config *config = instance->config;
	usec_t grace = grace_us != USEC_UNSET ? grace_us : config->shared->grace_us;
	grace = usec_min(grace, GRACE_LONGEST_US);
	/* With no deadline, the first steps last as long as they would with the usual grace. */
	usec_t usual =
		config->shared->drain_delay_us + GRACE_USUAL_US +
		(config->shared->drain_timeout_us != USEC_UNSET ? config->shared->drain_timeout_us
	                                                        : 0);
	usec_t full =
		config->shared->grace_us < GRACE_LONGEST_US ? config->shared->grace_us : usual;
	usec_t bound = grace < GRACE_LONGEST_US ? grace : usual;
	double share = bound < full ? (double)bound / (double)full : 1;
	usec_t delay = (usec_t)((double)config->shared->drain_delay_us * share);
	usec_t drain = config->shared->drain_timeout_us != USEC_UNSET
	                       ? (usec_t)((double)config->shared->drain_timeout_us * share)
	                       : (bound - delay) / 2;
	/* No load balancer needs time to notice one that was never ready, or that is turned down.
	 */
	delay = instance->record->was_ready && !turned_down(instance) ? delay : 0;
	usec_t now = slot_core(instance->slot)->now_us;
	return (struct schedule){now + delay, now + delay + drain, now + grace};
}

/* Lets new connections go to a successor's listener while this one drains. */
static bool make_way(struct instance *instance) {
	struct slot *slot = instance->slot;
	struct instance *other = slot_other(slot);
	if (instance == other || !slot_wanted(slot)) {
		return false;
	}
	bool vacant = other != nullptr ? other->record->candidate && !instance_stopping(other) &&
	                                         slot->record->share == 0
	                               : stop_drains(instance->record);
	if (vacant) {
		host_edit_slot(slot)->current ^= 1;
		host_edit_slot(slot)->instances[host_edit_slot(slot)->current].listen_state =
			LISTEN_STANDBY;
	}
	return vacant;
}

void stop_begin(struct instance *instance, enum stop_reason reason, usec_t grace_us) {
	struct instance_record *record = instance_edit(instance);
	struct schedule schedule = schedule_from_now(instance, grace_us);
	record->reason = reason;
	make_way(instance);
	record->stop_began_us = slot_core(instance->slot)->now_us;
	record->delay_until_us = schedule.delay_until_us;
	record->drain_until_us = schedule.drain_until_us;
	record->deadline_us = schedule.deadline_us;
	if (reason == STOP_EXITED) {
		instance_enter(instance, PHASE_SIGNAL);
		return;
	}
	instance_enter(instance, PHASE_DELAY);
	bool unhealthy = reason == STOP_UNHEALTHY && instance->failure != nullptr;
	bool alarm = reason == STOP_UNHEALTHY && record->was_ready && !record->candidate;
	usec_t grace = record->deadline_us - record->stop_began_us;
	struct event event = {
		.slot = instance->slot,
		.instance = instance,
		.weight = unhealthy ? WEIGHT_TROUBLE : WEIGHT_ROUTINE,
		.failure = alarm ? FAILURE_HEALTH : FAILURE_NONE,
		.culprit = instance,
	};
	const char *why = unhealthy                ? instance->failure
	                  : reason == STOP_UPGRADE ? deploy_name(instance->slot)
	                                           : stop_reason_name(reason);
	if (grace < GRACE_LONGEST_US) {
		report_event(event, "%s, with %s of grace", why, format_duration(grace).text);
	} else {
		report_event(event, "%s, with no deadline", why);
	}
}

bool stop_hasten(struct instance *instance, usec_t grace_us) {
	struct instance_record *record = instance_edit(instance);
	struct schedule schedule = schedule_from_now(instance, grace_us);
	if (record->phase == PHASE_KILL || schedule.deadline_us >= record->deadline_us) {
		return false;
	}
	record->delay_until_us = usec_min(record->delay_until_us, schedule.delay_until_us);
	record->drain_until_us = usec_min(record->drain_until_us, schedule.drain_until_us);
	record->deadline_us = schedule.deadline_us;
	return true;
}

static bool next_step(struct instance *instance, enum phase phase, const char *why) {
	enum state before = instance_state(instance);
	instance_enter(instance, phase);
	if (instance_state(instance) != before) {
		report(instance->slot, instance, WEIGHT_DETAIL, "%s", why);
	}
	return true;
}

/* Step 1. It no longer counts as ready; when the delay ends, its listener follows its phase. */
static bool stop_accepting(struct instance *instance) {
	const struct instance_record *record = instance->record;
	/* While another is still leaving, the successor's listener cannot open and queue. */
	bool irreplaceable = instance == slot_current(instance->slot) &&
	                     slot_wanted(instance->slot) && instance->config->listen_count > 0 &&
	                     record->was_ready;
	return slot_due(instance->slot,
	                irreplaceable ? record->drain_until_us : record->delay_until_us) &&
	       next_step(instance, PHASE_DRAIN, "it takes no new connections");
}

/* Step 2. */
static bool drain(struct instance *instance) {
	const struct instance_record *record = instance->record;
	const struct service_config *config = instance->config;
	bool counting = config->listen_count > 0 && record->was_ready;
	if (counting && instance_act(instance)) {
		host_drain(instance);
	}
	bool signals = config->drain_signal != 0 && (record->was_ready || config->completes);
	bool late = slot_due(instance->slot, record->drain_until_us);
	/* A server that closes its listener on this signal would strand the queue. */
	if (signals && !record->drain_signalled && (!counting || instance->queue_empty || late)) {
		host_signal(instance, config->drain_signal);
		instance_edit(instance)->drain_signalled = true;
		return true;
	}
	bool busy = counting ? !instance->counted || instance->connections > 0 : signals;
	if (busy && !late) {
		return false;
	}
	if (counting && instance->connections > 0) {
		watches_note_cut(instance->slot, instance->connections);
		report(instance->slot, instance, WEIGHT_ROUTINE,
		       "its time to drain is over, with %u connection%s open",
		       instance->connections, instance->connections == 1 ? "" : "s");
	}
	return next_step(instance, PHASE_HOOK,
	                 busy ? "its time to drain is over" : "it has drained");
}

/* Step 3. A hook that has begun may finish even if the service exits under it. */
static bool run_hook(struct instance *instance) {
	bool has_hook = instance->config->shared->on_shutdown != nullptr;
	if (has_hook && instance_act(instance)) {
		host_run_hook(instance);
	}
	return (!has_hook || instance->hook_done) && next_step(instance, PHASE_SIGNAL, "");
}

/* Step 4, for the main process. */
static bool signal_main(struct instance *instance) {
	const struct instance_record *record = instance->record;
	bool leaves_unasked =
		record->reason == STOP_EXITED && instance->slot->record->stop_reason == STOP_NONE;
	if (record->stop_signalled || leaves_unasked) {
		return false;
	}
	int stand_in = slot_core(instance->slot)->stop_signal;
	auto deliver = instance->config->stop_group ? host_signal_all : host_signal;
	deliver(instance, stand_in != 0 && !instance->config->stop_signal_given
	                          ? stand_in
	                          : instance->config->stop_signal);
	deliver(instance, SIGCONT);
	instance_edit(instance)->stop_signalled = true;
	return true;
}

/* Step 4, for what it left behind. */
static bool signal_leftovers(struct instance *instance) {
	if (instance_act(instance)) {
		host_sweep(instance, SIGTERM);
	}
	return false;
}

void stop_kill(struct instance *instance) {
	instance_enter(instance, PHASE_KILL);
	instance_edit(instance)->exit.killed = true;
	instance_edit(instance)->deadline_us =
		usec_min(instance->record->deadline_us, slot_core(instance->slot)->now_us);
}

/* Step 5. */
static bool deadline_passed(struct instance *instance) {
	static const char *const doing[PHASE_COUNT] = {
		[PHASE_DELAY] = "it was still draining",
		[PHASE_DRAIN] = "it was still draining",
		[PHASE_HOOK] = "on_shutdown was still running",
		[PHASE_SIGNAL] = "it had not exited",
		[PHASE_SWEEP] = "processes that it left behind had not exited",
	};
	const struct instance_record *record = instance->record;
	if (!slot_due(instance->slot, record->deadline_us)) {
		return false;
	}
	const char *what = doing[record->phase];
	stop_kill(instance);
	instance_edit(instance)->exit.overdue = true;
	stats_to_update(instance->slot->service)->deadline_kills++;
	struct event event = {.slot = instance->slot,
	                      .instance = instance,
	                      .weight = WEIGHT_TROUBLE,
	                      .failure = FAILURE_DEADLINE,
	                      .culprit = instance};
	report_event(event, "sending SIGKILL: after %s, %s",
	             format_elapsed(record->deadline_us - record->stop_began_us).text, what);
	return true;
}

static bool kill_everything(struct instance *instance) {
	if (instance_act(instance)) {
		host_sweep(instance, SIGKILL);
		instance->patient_until_us = slot_core(instance->slot)->now_us + ABANDON_AFTER_US;
	}
	if (!slot_due(instance->slot, instance->patient_until_us)) {
		return false;
	}
	instance->abandoned = true;
	instance_end(instance);
	return true;
}

bool stop_advance(struct instance *instance) {
	enum phase phase = instance->record->phase;
	if (instance->gone) {
		instance_end(instance);
		return true;
	}
	if (make_way(instance)) {
		return true;
	}
	bool hook_may_finish = phase == PHASE_HOOK && !instance->hook_done &&
	                       !slot_due(instance->slot, instance->record->deadline_us);
	if (instance_exited(instance) && phase < PHASE_SWEEP && !hook_may_finish) {
		return next_step(instance, PHASE_SWEEP, "its main process has exited");
	}
	/* One that has exited is not overdue unless the host finds that it left something. */
	bool unswept = phase == PHASE_SWEEP && !instance->lingering;
	if (phase != PHASE_KILL && !unswept && deadline_passed(instance)) {
		return true;
	}
	switch (phase) {
	case PHASE_DELAY:
		return stop_accepting(instance);
	case PHASE_DRAIN:
		return drain(instance);
	case PHASE_HOOK:
		return run_hook(instance);
	case PHASE_SIGNAL:
		return signal_main(instance);
	case PHASE_SWEEP:
		return signal_leftovers(instance);
	default:
		return kill_everything(instance);
	}
}
