/* Brings one slot from what it is to what is wanted of it. */
#include "core/internal.h"

constexpr uint8_t WITH_A_SHARE = 0x10;

void slot_init(struct slot *slot, struct service *service) {
	*slot = (struct slot){
		.service = service,
		.wake_us = USEC_NEVER,
	};
	list_init(&slot->watches);
	service->slots[service->slot_count++] = slot;
	slot_touch(slot);
}

static unsigned facts_of(const struct slot *slot) {
	const struct slot_record *record = slot->record;
	bool alive = slot_alive(slot);
	bool ordered = record->stop_reason != STOP_NONE;
	/* How one ended that the config no longer has means nothing to what needs its siblings. */
	enum outcome outcome = record->retired ? OUTCOME_NONE : record->outcome;
	bool up = alive ? in_phase(slot_current(slot), PHASE_READY) && !ordered
	                : outcome == OUTCOME_DONE;
	bool pending = !up && record->wanted && outcome == OUTCOME_NONE &&
	               record->follow != FOLLOW_SIBLINGS;
	bool queued = upgrade_due(slot);
	/* A canary may stay for days, and holds up no other deploy. */
	bool upgrading = record->upgrade != UPGRADE_NONE &&
	                 !(record->upgrade == UPGRADE_SOAKING && record->share > 0);
	bool stranded = (slot->instances[0] != nullptr && slot->instances[0]->stranded) ||
	                (slot->instances[1] != nullptr && slot->instances[1]->stranded);
	return up << FACT_UP | pending << FACT_PENDING |
	       (outcome == OUTCOME_BACKOFF) << FACT_BACKOFF |
	       (outcome == OUTCOME_FAILED) << FACT_FAILED | alive << FACT_ALIVE |
	       (alive && ordered) << FACT_LEAVING | queued << FACT_QUEUED |
	       upgrading << FACT_UPGRADING |
	       ((queued || upgrading) && slot_reverting(slot)) << FACT_REVERTING |
	       stranded << FACT_STRANDED |
	       (in_phase(slot_current(slot), PHASE_STARTING) && !ordered) << FACT_STARTING;
}

void slot_recount(struct slot *slot) {
	struct service *service = slot->service;
	unsigned facts = facts_of(slot);
	if (facts == slot->facts) {
		return;
	}
	bool was_stranded = service->tally[FACT_STRANDED] > 0;
	for (unsigned fact = 0; fact < FACT_COUNT; fact++) {
		int change = (int)(facts >> fact & 1) - slot_has(slot, fact);
		service->tally[fact] += change;
		service->core->tally[fact] += change;
	}
	slot->facts = (uint16_t)facts;
	if (slot_has(slot, FACT_QUEUED) && service->next_upgrade > slot->record->index) {
		service->next_upgrade = slot->record->index;
	}
	service_touch(service);
	if (was_stranded && service->tally[FACT_STRANDED] == 0) {
		for (size_t i = 0; i < service->slot_count; i++) {
			slot_touch(service->slots[i]);
		}
	}
}

static enum listen_state listen_state_for(const struct slot *slot, unsigned position) {
	const struct instance_record *record = &slot->record->instances[position];
	/* A replacement will start here, and inherit the queue. */
	bool kept = position == slot->record->current && slot_wanted(slot);
	switch (record->phase) {
	case PHASE_NONE:
		return kept && record->listen_state == LISTEN_STANDBY ? LISTEN_STANDBY
		                                                      : LISTEN_CLOSED;
	case PHASE_STARTING:
		return LISTEN_STANDBY;
	case PHASE_READY:
		return instance_standing_by(slot->instances[position]) ? LISTEN_STANDBY
		                                                       : LISTEN_SERVING;
	case PHASE_DELAY:
		return record->listen_state;
	default:
		return kept && record->listen_state != LISTEN_DRAINING && !stop_drains(record)
		               ? LISTEN_STANDBY
		               : LISTEN_DRAINING;
	}
}

void slot_commit(struct slot *slot) {
	struct instance_record *records = host_edit_slot(slot)->instances;
	for (unsigned position = 0; position < 2; position++) {
		records[position].listen_state = (uint8_t)listen_state_for(slot, position);
	}
	host_save_slot(slot);
	/* One listener opens before the other closes. */
	unsigned first = slot->record->current;
	first ^= records[!first].listen_state == LISTEN_SERVING &&
	         records[first].listen_state != LISTEN_SERVING;
	for (unsigned i = 0; i < 2; i++) {
		unsigned position = first ^ i;
		bool canary = slot->instances[position] != nullptr &&
		              instance_share(slot->instances[position]) > 0;
		uint8_t news = records[position].listen_state | (canary ? WITH_A_SHARE : 0);
		if (slot->listen_states_sent[position] != news) {
			slot->listen_states_sent[position] = news;
			host_set_listen_state(slot, position, records[position].listen_state);
		}
	}
	slot_recount(slot);
	slot_core(slot)->deploys_changed |= slot->record->deploy != 0;
}

void slot_changed(struct slot *slot) {
	slot_commit(slot);
	slot_touch(slot);
}

static bool instance_advance(struct instance *instance) {
	if (instance == nullptr) {
		return false;
	}
	/* It has been replaced, or its upgrade was called off. */
	if (instance == slot_other(instance->slot) && instance_running(instance) &&
	    !instance->record->candidate && !instance_exited(instance)) {
		stop_begin(instance, STOP_UPGRADE, USEC_UNSET);
		return true;
	}
	if (in_phase(instance, PHASE_STARTING)) {
		return starting_advance(instance);
	}
	return instance_stopping(instance) ? stop_advance(instance) : ready_advance(instance);
}

static bool slot_advance(struct slot *slot) {
	slot->wake_us = USEC_NEVER;
	return upgrade_check(slot) || order_advance(slot) || instance_advance(slot_other(slot)) ||
	       instance_advance(slot_current(slot)) || upgrade_advance(slot) ||
	       launch_advance(slot);
}

void slot_settle(struct slot *slot) {
	watches_review(slot);
	while (slot_advance(slot)) {
		slot_commit(slot);
		watches_review(slot);
	}
	timers_update(slot_core(slot), slot);
}
