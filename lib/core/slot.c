/* Brings one slot from what it is to what is wanted of it. */
#include <stdio.h>

#include "core/internal.h"

constexpr usec_t OUT_OF_MEMORY_RETRY_US = 100 * USEC_PER_MS;

void slot_init(struct slot *slot, struct service *service) {
	*slot = (struct slot){
		.service = service,
		.record = {.index = service->slot_count, .stop_grace_us = USEC_UNSET},
		.wake_us = USEC_NEVER,
	};
	list_init(&slot->watches);
	service->slots[service->slot_count++] = slot;
	slot_touch(slot);
}

void slot_use(struct slot *slot, struct service_config *config) {
	config_replace(&slot->config, config);
	slot->record.fingerprint = config->fingerprint;
}

static unsigned facts_of(const struct slot *slot) {
	const struct slot_record *record = &slot->record;
	bool alive = slot_alive(slot);
	bool ordered = record->stop_reason != STOP_NONE;
	/* How one ended that the config no longer has means nothing to what needs its siblings. */
	enum state rest = record->retired ? STATE_STOPPED : record->rest;
	bool up =
		alive ? in_phase(slot_current(slot), PHASE_READY) && !ordered : rest == STATE_DONE;
	bool stranded = (slot->instances[0] != nullptr && slot->instances[0]->stranded) ||
	                (slot->instances[1] != nullptr && slot->instances[1]->stranded);
	return up << FACT_UP | (!up && rest == STATE_WAITING) << FACT_PENDING |
	       (rest == STATE_BACKOFF) << FACT_BACKOFF | (rest == STATE_FAILED) << FACT_FAILED |
	       alive << FACT_ALIVE | (alive && ordered) << FACT_LEAVING |
	       (record->upgrade_queued != 0) << FACT_QUEUED |
	       (record->upgrade != UPGRADE_NONE) << FACT_UPGRADING | stranded << FACT_STRANDED |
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
	service_touch(service);
	if (was_stranded && service->tally[FACT_STRANDED] == 0) {
		for (size_t i = 0; i < service->slot_count; i++) {
			slot_touch(service->slots[i]);
		}
	}
}

static enum listen_state listen_state_for(const struct slot *slot, unsigned position) {
	const struct instance_record *record = &slot->record.instances[position];
	/* A replacement will start here, and inherit the queue. */
	bool kept = position == slot->record.current && slot_wanted(slot);
	switch ((enum phase)record->phase) {
	case PHASE_NONE:
		return kept && record->listen_state == LISTEN_STANDBY ? LISTEN_STANDBY
		                                                      : LISTEN_CLOSED;
	case PHASE_STARTING:
		return LISTEN_STANDBY;
	case PHASE_READY:
		return LISTEN_SERVING;
	case PHASE_DELAY:
		return record->listen_state;
	default:
		return kept && record->listen_state != LISTEN_DRAINING && !stop_drains(record)
		               ? LISTEN_STANDBY
		               : LISTEN_DRAINING;
	}
}

void slot_commit(struct slot *slot) {
	struct instance_record *records = slot->record.instances;
	for (unsigned position = 0; position < 2; position++) {
		records[position].listen_state = (uint8_t)listen_state_for(slot, position);
	}
	host_save_slot(slot);
	/* The current one first: a door opens before another closes. */
	for (unsigned i = 0; i < 2; i++) {
		unsigned position = slot->record.current ^ i;
		if (slot->listen_states_sent[position] != records[position].listen_state) {
			slot->listen_states_sent[position] = records[position].listen_state;
			host_set_listen_state(slot, position, records[position].listen_state);
		}
	}
	slot_recount(slot);
}

/* Waiting for a need that no one is starting would leave requests without an answer. */
static bool give_up_on_needs(struct slot *slot) {
	bool failed = slot->service->influenced[INFLUENCE_FAILS_START] > 0;
	const struct service *need = service_influencer(
		slot->service, failed ? INFLUENCE_FAILS_START : INFLUENCE_NEED_STOPPED);
	if (need == nullptr) {
		return false;
	}
	struct error why;
	snprintf(why.text, sizeof(why.text), "needs %s, which %s", need->config->name,
	         failed ? "has failed" : "is not running");
	watches_fail(slot, AWAITS_START, nullptr, why.text);
	if (slot->record.upgrade != UPGRADE_NONE) {
		upgrade_fail(slot, nullptr, why.text);
		return true;
	}
	if (failed) {
		text_replace(&slot->failure, why.text);
		slot_come_to_rest(slot, STATE_FAILED);
		report(slot, nullptr, WEIGHT_TROUBLE, "%s", why.text);
		shutdown_for_essential(slot);
	}
	return failed;
}

static bool launch(struct slot *slot, unsigned position) {
	struct slot_record *record = &slot->record;
	bool trial = record->upgrade == UPGRADE_STARTING;
	/* Settings read back from saved state have no command, and a oneshot's are no fallback. */
	if ((slot->config->command == nullptr && slot->config->argv == nullptr) ||
	    (trial && slot->config->type == TYPE_ONESHOT)) {
		slot_use(slot, slot->service->config);
	}
	struct service_config *config = trial ? slot->service->config : slot->config;
	struct instance *instance = instance_create(slot, position, config);
	if (instance == nullptr) {
		return slot_due(slot, slot_core(slot)->now_us + OUT_OF_MEMORY_RETRY_US);
	}
	bool again = record->rest == STATE_BACKOFF || record->retry_at_us != 0;
	record->restarts += again;
	record->retry_at_us = 0;
	record->rest = STATE_WAITING;
	*instance->record = (struct instance_record){
		.fingerprint = config->fingerprint,
		.started_us = slot_core(slot)->now_us,
		.generation = ++record->generation,
		.phase = PHASE_STARTING,
		.candidate = trial,
	};
	if (trial) {
		/* It has the latest settings, so it answers for any upgrade asked for until now. */
		record->upgrade_queued = false;
		watches_pass(slot, AWAITS_UPGRADE_BEGIN, AWAITS_UPGRADE_END);
	}
	text_replace(&slot->failure, nullptr);
	bool brief = config->ready.kind == CHECK_STARTED && !trial;
	report(slot, instance, brief ? WEIGHT_DETAIL : WEIGHT_ROUTINE, "%s",
	       trial   ? "for an upgrade"
	       : again ? "again, as its restart setting asks"
	               : "as asked");
	return true;
}

static bool launch_advance(struct slot *slot) {
	const struct slot_record *record = &slot->record;
	const struct service *service = slot->service;
	bool beside = record->upgrade == UPGRADE_STARTING && slot_other(slot) == nullptr &&
	              in_phase(slot_current(slot), PHASE_READY);
	/* The upgrade will run it, and once is enough. */
	bool upgrade_follows = record->upgrade_queued && record->upgrade != UPGRADE_STARTING &&
	                       service->config->type == TYPE_ONESHOT;
	if (!slot_wanted(slot) || (slot_alive(slot) && !beside) || upgrade_follows ||
	    !slot_due(slot, record->retry_at_us) || service->tally[FACT_STRANDED] > 0) {
		return false;
	}
	if (service->influenced[INFLUENCE_DELAYS_START] > 0) {
		return give_up_on_needs(slot);
	}
	if (!host_can_launch(service->core)) {
		list_remove(&slot->dirty);
		list_append(&service->core->launch_queue, &slot->dirty);
		return false;
	}
	return launch(slot, record->current ^ beside);
}

static bool instance_advance(struct instance *instance) {
	if (instance == nullptr) {
		return false;
	}
	if (in_phase(instance, PHASE_STARTING)) {
		return starting_advance(instance);
	}
	return instance_stopping(instance) ? stop_advance(instance) : ready_advance(instance);
}

static bool slot_advance(struct slot *slot) {
	slot->wake_us = USEC_NEVER;
	return order_advance(slot) || instance_advance(slot_other(slot)) ||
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
