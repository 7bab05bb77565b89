/* Changes to what is wanted of a slot, and the carrying out of an order to stop. */
#include "core/deploy.h"
#include "core/internal.h"

void slot_want_up(struct slot *slot) {
	struct slot_record *record = host_edit_slot(slot);
	record->wanted = true;
	record->outcome = OUTCOME_NONE;
	record->retry_at_us = 0;
	record->failures = record->short_runs = 0;
}

/* In a deploy, the deploy says which release it takes. */
static void want_latest(struct slot *slot) {
	if (slot_reverting(slot) && !slot_wanted(slot)) {
		deploys_leave(slot, nullptr);
	}
	if (slot->record->deploy == 0) {
		release_note_running(slot);
		if (slot->config->fingerprint != slot->service->config->fingerprint) {
			release_adopt(slot, slot->service->config);
		}
		host_edit_slot(slot)->follow = FOLLOW_LINKS;
	}
	slot_want_up(slot);
}

bool slot_starts_unnamed(const struct slot *slot) {
	/* One that failed only for want of a need has not had its run. */
	bool has_run = slot->record->outcome == OUTCOME_DONE ||
	               (slot->record->outcome == OUTCOME_FAILED && slot->record->generation > 0);
	return !slot->record->retired && !(slot->service->config->completes && has_run);
}

void order_start(struct slot *slot) {
	if (!slot_wanted(slot) || slot->record->outcome == OUTCOME_BACKOFF) {
		host_edit_slot(slot)->restarting &= slot_wanted(slot);
		host_edit_slot(slot)->was_stopped = false;
		want_latest(slot);
		slot_changed(slot);
		report(slot, nullptr, WEIGHT_DETAIL, "it is to start");
	}
}

static void place_order(struct slot *slot, enum stop_reason reason, usec_t grace_us) {
	struct slot_record *record = host_edit_slot(slot);
	if (reason > record->stop_reason) {
		record->stop_reason = reason;
	}
	if (grace_us != USEC_UNSET &&
	    (record->stop_grace_us == USEC_UNSET || grace_us < record->stop_grace_us)) {
		record->stop_grace_us = grace_us;
	}
	slot_changed(slot);
}

static bool follows_pending_oneshot(const struct service *service) {
	for (size_t i = 0; i < service->before_count; i++) {
		const struct service *before = service->edges[i].service;
		if (before->config->completes && before->tally[FACT_PENDING] > 0) {
			return true;
		}
	}
	return false;
}

void order_restart(struct slot *slot) {
	deploys_leave(slot, "was restarted");
	host_edit_slot(slot)->restarting &=
		slot_wanted(slot) && !follows_pending_oneshot(slot->service);
	want_latest(slot);
	place_order(slot, STOP_RESTART, USEC_UNSET);
}

void order_stop(struct slot *slot, enum stop_reason reason, usec_t grace_us) {
	deploys_leave(slot, slot->record->retired ? nullptr : "was told to stop");
	bool was_waiting = slot_wanted(slot) && !slot_alive(slot);
	if (slot->record->outcome != OUTCOME_DONE) {
		slot_give_up(slot, OUTCOME_NONE);
		text_replace(&slot->failure, nullptr);
	}
	if (slot->record->scheduled) {
		job_schedule(slot, false);
	}
	if (was_waiting) {
		report(slot, nullptr, WEIGHT_ROUTINE, "%s, while it was not running",
		       stop_reason_name(reason));
		shutdown_for_essential(slot);
	}
	place_order(slot, reason, grace_us);
}

void order_kill(struct slot *slot, enum stop_reason reason) {
	deploys_leave(slot, "was killed");
	host_edit_slot(slot)->stop_now = true;
	order_stop(slot, reason, USEC_UNSET);
}

static bool carry_out(struct instance *instance) {
	const struct slot *slot = instance->slot;
	const struct slot_record *order = slot->record;
	if (order->stop_now) {
		if (in_phase(instance, PHASE_KILL)) {
			return false;
		}
		if (!instance_stopping(instance)) {
			stop_begin(instance, order->stop_reason, 0);
		}
		stop_kill(instance);
		report(instance->slot, instance, WEIGHT_ROUTINE, "sending SIGKILL, as asked");
		return true;
	}
	if (instance_stopping(instance)) {
		return order->stop_grace_us != USEC_UNSET &&
		       stop_hasten(instance, order->stop_grace_us);
	}
	if (slot->service->influenced[INFLUENCE_DELAYS_STOP] > 0 || instance_exited(instance) ||
	    (order->stop_reason == STOP_RESTART && starting_may_be_serving(instance))) {
		return false;
	}
	stop_begin(instance, order->stop_reason, order->stop_grace_us);
	return true;
}

bool order_advance(struct slot *slot) {
	const struct slot_record *record = slot->record;
	if (record->stop_reason == STOP_NONE) {
		if (slot_has(slot, FACT_STRANDED) && instance_running(slot_current(slot))) {
			deploys_leave(slot, "lost its listeners or its output");
			place_order(slot, STOP_RESTART, USEC_UNSET);
			return true;
		}
		return false;
	}
	if (!slot_alive(slot)) {
		host_edit_slot(slot)->stop_reason = STOP_NONE;
		host_edit_slot(slot)->stop_grace_us = USEC_UNSET;
		host_edit_slot(slot)->stop_now = false;
		return true;
	}
	return (slot_other(slot) != nullptr && carry_out(slot_other(slot))) ||
	       (slot_current(slot) != nullptr && carry_out(slot_current(slot)));
}
