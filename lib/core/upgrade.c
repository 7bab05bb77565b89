/* Replacing a service's instances one at a time, and calling it off at the first failure. */
#include "core/internal.h"

static void cancel_queued(struct service *service) {
	service->upgrades_cancelled = false;
	for (size_t i = 0; i < service->slot_count && service->tally[FACT_QUEUED] > 0; i++) {
		struct slot *slot = service->slots[i];
		if (slot->record.upgrade_queued) {
			slot->record.upgrade_queued = false;
			slot_commit(slot);
			slot_touch(slot);
		}
	}
	for (size_t i = service->before_count; i < service->edge_count; i++) {
		struct service *dependent = service->edges[i].service;
		if (!dependent->upgrades_cancelled) {
			dependent->upgrades_cancelled = true;
			service_touch(dependent);
		}
	}
}

static bool may_upgrade(const struct service *service) {
	return service->tally[FACT_QUEUED] > 0 && service->tally[FACT_UPGRADING] == 0 &&
	       service->influenced[INFLUENCE_DELAYS_UPGRADE] == 0 && !service->upgrades_cancelled;
}

void upgrade_schedule(struct service *service) {
	if (service->upgrades_cancelled) {
		cancel_queued(service);
	}
	if (may_upgrade(service)) {
		while (!service->slots[service->next_upgrade]->record.upgrade_queued) {
			service->next_upgrade++;
		}
		slot_touch(service->slots[service->next_upgrade]);
	}
}

static void begin(struct slot *slot) {
	struct slot_record *record = &slot->record;
	struct service_config *config = slot->service->config;
	struct instance *old = slot_current(slot);
	slot->was_up = slot_has(slot, FACT_UP);
	record->upgrade_queued = false;
	record->upgrade = UPGRADE_STARTING;
	record->rest = STATE_WAITING;
	record->retry_at_us = 0;
	record->failures = 0;
	watches_pass(slot, AWAITS_UPGRADE_BEGIN, AWAITS_UPGRADE_END);
	if (!in_phase(old, PHASE_READY)) {
		slot_use(slot, config); /* there is nothing better to fall back on */
	} else if (config->overlap && old->config->overlap) {
		return;
	}
	if (old != nullptr && !instance_stopping(old)) {
		stop_begin(old, STOP_UPGRADE, USEC_UNSET);
	}
}

static void close_trial(struct slot *slot) {
	slot->record.upgrade = UPGRADE_NONE;
	slot->record.instances[0].candidate = slot->record.instances[1].candidate = false;
}

bool upgrade_advance(struct slot *slot) {
	struct slot_record *record = &slot->record;
	struct instance *current = slot_current(slot);
	if (slot_other(slot) != nullptr || record->stop_reason != STOP_NONE) {
		return false;
	}
	if (record->upgrade == UPGRADE_RETIRING &&
	    (current == nullptr || !instance_stopping(current))) {
		close_trial(slot);
		slot->service->stats.upgrades++;
		watches_pass(slot, AWAITS_UPGRADE_END, AWAITS_NOTHING);
		return true;
	}
	/* A reload may have turned overlap off while the new instance waited for its launch. */
	if (record->upgrade == UPGRADE_STARTING && in_phase(current, PHASE_READY) &&
	    !slot->service->config->overlap) {
		stop_begin(current, STOP_UPGRADE, USEC_UNSET);
		return true;
	}
	if (record->upgrade_queued && slot->service->next_upgrade == record->index &&
	    may_upgrade(slot->service) && !starting_may_be_serving(current)) {
		begin(slot);
		return true;
	}
	return false;
}

void upgrade_proven(struct instance *instance) {
	struct slot *slot = instance->slot;
	slot_use(slot, instance->config);
	slot->record.upgrade = UPGRADE_RETIRING;
	if (instance == slot_other(slot)) {
		slot->record.current ^= 1;
		if (in_phase(slot_other(slot), PHASE_READY)) {
			stop_begin(slot_other(slot), STOP_UPGRADE, USEC_UNSET);
		}
	}
}

void upgrade_fail(struct slot *slot, struct instance *culprit, const char *why) {
	struct error message;
	bool kept = in_phase(slot_current(slot), PHASE_READY) &&
	            slot->record.upgrade == UPGRADE_STARTING;
	error_set(&message, 0, "was not upgraded%s: %s%s",
	          kept ? ", and the old instance stays" : "",
	          culprit != nullptr ? "the new one " : "it ", why);
	close_trial(slot);
	slot->record.upgrade_queued = false;
	slot->service->stats.failed_upgrades++;
	slot->service->upgrades_cancelled = true;
	service_touch(slot->service);
	report(slot, nullptr, WEIGHT_TROUBLE, "%s", message.text);
	watches_fail(slot, AWAITS_UPGRADE_END, culprit, message.text);
}

void upgrade_abandon(struct slot *slot) {
	close_trial(slot);
	slot->record.upgrade_queued = false;
}
