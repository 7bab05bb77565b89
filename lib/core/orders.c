/* Changes to what is wanted of a slot, and the carrying out of an order to stop. */
#include "core/internal.h"

static void changed(struct slot *slot) {
	slot_commit(slot);
	slot_touch(slot);
}

static void want_up(struct slot *slot) {
	slot_use(slot, slot->service->config);
	slot->record.rest = STATE_WAITING;
	slot->record.retry_at_us = 0;
	slot->record.failures = 0;
}

bool slot_starts_unnamed(const struct slot *slot) {
	/* One that failed only for want of a need has not had its run. */
	bool has_run = slot->record.rest == STATE_DONE ||
	               (slot->record.rest == STATE_FAILED && slot->record.generation > 0);
	return !slot->record.retired && !(slot->service->config->type == TYPE_ONESHOT && has_run);
}

void order_start(struct slot *slot) {
	if (slot->record.rest != STATE_WAITING) {
		want_up(slot);
		changed(slot);
		report(slot, nullptr, WEIGHT_DETAIL, "it is to start");
	}
}

static void place_order(struct slot *slot, enum stop_reason reason, usec_t grace_us) {
	struct slot_record *record = &slot->record;
	upgrade_abandon(slot);
	if (reason > record->stop_reason) {
		record->stop_reason = (uint8_t)reason;
	}
	if (grace_us != USEC_UNSET &&
	    (record->stop_grace_us == USEC_UNSET || grace_us < record->stop_grace_us)) {
		record->stop_grace_us = grace_us;
	}
	changed(slot);
}

void order_restart(struct slot *slot) {
	want_up(slot);
	place_order(slot, STOP_RESTART, USEC_UNSET);
}

void order_stop(struct slot *slot, enum stop_reason reason, usec_t grace_us) {
	bool was_waiting = slot_wanted(slot) && !slot_alive(slot);
	if (slot->record.rest != STATE_DONE) {
		slot_come_to_rest(slot, STATE_STOPPED);
		text_replace(&slot->failure, nullptr);
	}
	if (was_waiting) {
		report(slot, nullptr, WEIGHT_ROUTINE, "%s, while it was not running",
		       stop_reason_name(reason));
		shutdown_for_essential(slot);
	}
	place_order(slot, reason, grace_us);
}

void order_kill(struct slot *slot, enum stop_reason reason) {
	slot->record.stop_now = true;
	order_stop(slot, reason, USEC_UNSET);
}

void order_upgrade(struct slot *slot) {
	slot->record.upgrade_queued = true;
	if (slot->service->next_upgrade > slot->record.index) {
		slot->service->next_upgrade = slot->record.index;
	}
	changed(slot);
}

static bool carry_out(struct instance *instance) {
	const struct slot *slot = instance->slot;
	const struct slot_record *order = &slot->record;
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
	struct slot_record *record = &slot->record;
	if (record->stop_reason == STOP_NONE) {
		if (slot_has(slot, FACT_STRANDED) && slot_current(slot) != nullptr &&
		    !instance_stopping(slot_current(slot))) {
			place_order(slot, STOP_RESTART, USEC_UNSET);
			return true;
		}
		return false;
	}
	if (!slot_alive(slot)) {
		record->stop_reason = STOP_NONE;
		record->stop_grace_us = USEC_UNSET;
		record->stop_now = false;
		return true;
	}
	return (slot_other(slot) != nullptr && carry_out(slot_other(slot))) ||
	       (slot_current(slot) != nullptr && carry_out(slot_current(slot)));
}
