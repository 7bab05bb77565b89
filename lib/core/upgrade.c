/*
 * One slot's part in a deploy: its instance is replaced by one of the pending release, and if the
 * deploy is rejected, by one of its own release again. A service's slots take turns.
 */
#include "base/units.h"
#include "core/deploy.h"
#include "core/internal.h"

bool upgrade_overlaps(const struct slot *slot) {
	const struct service_config *next = slot_reverting(slot) ? slot->config : slot->pending;
	return slot_current(slot)->config->overlap && next->overlap;
}

bool upgrade_due(const struct slot *slot) {
	const struct slot_record *record = slot->record;
	return record->upgrade_queued &&
	       record->deploy_stage >= (slot->pending->completes ? DEPLOY_ONESHOTS
	                                : record->share > 0      ? DEPLOY_CANARY
	                                                         : DEPLOY_SERVERS);
}

static bool may_upgrade(const struct service *service) {
	bool reverting = service->tally[FACT_REVERTING] > 0;
	return service->tally[FACT_QUEUED] > 0 && service->tally[FACT_UPGRADING] == 0 &&
	       service->influenced[reverting ? INFLUENCE_DELAYS_REVERT
	                                     : INFLUENCE_DELAYS_UPGRADE] == 0;
}

void upgrade_schedule(struct service *service) {
	if (may_upgrade(service)) {
		while (!slot_has(service->slots[service->next_upgrade], FACT_QUEUED)) {
			service->next_upgrade++;
		}
		slot_touch(service->slots[service->next_upgrade]);
	}
}

static void begin(struct slot *slot) {
	struct slot_record *record = host_edit_slot(slot);
	slot->was_up = slot_has(slot, FACT_UP);
	record->upgrade_queued = false;
	record->upgrade = UPGRADE_STARTING;
	if (record->share > 0 || record->soak_ms > 0) {
		slot->service->baseline = (struct traffic){};
		soak_note_baseline(slot);
	}
	if (record->share == 0) {
		record->restarting &= slot_wanted(slot);
		slot_want_up(slot);
	}
}

/* An old instance stays until its successor has passed, if it is ready and the two may overlap. */
static bool make_room(struct slot *slot) {
	struct instance *old = slot_current(slot);
	if (!instance_running(old) || old->record->candidate || slot->record->share > 0 ||
	    (in_phase(old, PHASE_READY) && upgrade_overlaps(slot)) ||
	    starting_may_be_serving(old)) {
		return false;
	}
	if (launch_delayed(slot, true)) {
		return launch_give_up(slot, true);
	}
	stop_begin(old, STOP_UPGRADE, USEC_UNSET);
	return true;
}

static bool runs_own_release(const struct slot *slot) {
	const struct instance *current = slot_current(slot);
	return instance_running(current) && current->config->release == slot->config->release;
}

bool upgrade_advance(struct slot *slot) {
	const struct slot_record *record = slot->record;
	struct instance *current = slot_current(slot);
	if (slot_other(slot) != nullptr || record->stop_reason != STOP_NONE) {
		return false;
	}
	if (record->upgrade == UPGRADE_RETIRING &&
	    (current == nullptr || instance_running(current))) {
		host_edit_slot(slot)->upgrade = UPGRADE_NONE;
		host_edit_slot(slot)->instances[record->current].candidate = false;
		return true;
	}
	if (record->upgrade == UPGRADE_STARTING) {
		return make_room(slot);
	}
	/* A crash has already taken it back. */
	if (record->upgrade_queued && slot_reverting(slot) && runs_own_release(slot)) {
		host_edit_slot(slot)->upgrade_queued = false;
		return true;
	}
	if (slot_has(slot, FACT_QUEUED) && slot->service->next_upgrade == record->index &&
	    may_upgrade(slot->service)) {
		begin(slot);
		return true;
	}
	return false;
}

void upgrade_ready(struct instance *instance) {
	struct slot *slot = instance->slot;
	const struct slot_record *record = slot->record;
	struct event event = {.slot = slot, .weight = WEIGHT_ROUTINE, .deploy = true};
	if (record->share == 0 && record->soak_ms == 0) {
		upgrade_pass(instance);
		return;
	}
	host_edit_slot(slot)->upgrade = UPGRADE_SOAKING;
	if (record->share > 0) {
		report_event(event, "the canary gets %g%% of new connections",
		             record->share * 100.0 / SHARE_WHOLE);
	} else {
		report_event(event, "the new instance soaks for %s%s",
		             format_duration(record->soak_ms * USEC_PER_MS).text,
		             instance == slot_other(slot) ? ", while the old one stands by" : "");
	}
}

void upgrade_pass(struct instance *instance) {
	struct slot *slot = instance->slot;
	instance_edit(instance)->candidate = false;
	host_edit_slot(slot)->upgrade = UPGRADE_RETIRING;
	host_edit_slot(slot)->soak_ms = 0;
	host_edit_slot(slot)->current = instance->record != slot->record->instances;
	slot_want_up(slot);
	if (instance_running(slot_other(slot)) && !instance_exited(slot_other(slot))) {
		stop_begin(slot_other(slot), STOP_UPGRADE, USEC_UNSET);
	}
}

static void drop_candidate(struct slot *slot) {
	host_edit_slot(slot)->upgrade = UPGRADE_NONE;
	host_edit_slot(slot)->instances[0].candidate =
		host_edit_slot(slot)->instances[1].candidate = false;
}

void upgrade_fail(struct slot *slot, struct instance *culprit, const char *why) {
	bool oneshot = slot->pending->completes;
	if (culprit != nullptr) {
		culprit->blamed = !slot_reverting(slot);
	}
	if (!slot_reverting(slot)) {
		deploy_reject(slot, culprit, why);
	} else if (!oneshot) {
		deploy_note_stuck(slot, why);
		drop_candidate(slot);
	}
	if (oneshot) {
		drop_candidate(slot);
	}
}

/* One that has passed already: it may end cleanly, as a worker does, but not fail. */
static bool passed_and_failed(const struct slot *slot, const struct instance *instance) {
	const struct slot_record *record = slot->record;
	/* A promoted canary may be older than the instance that it has replaced. */
	return stopping_unasked(instance) &&
	       (instance == slot_current(slot) ||
	        instance->record->generation == record->generation) &&
	       !record->upgrade_queued && !instance->config->completes && !slot_reverting(slot) &&
	       (record->upgrade == UPGRADE_NONE || record->upgrade == UPGRADE_RETIRING) &&
	       instance->config->release == slot->pending->release &&
	       (instance->record->reason == STOP_UNHEALTHY ||
	        (instance_exited(instance) && !instance_succeeded(instance)));
}

bool upgrade_check(struct slot *slot) {
	enum deploy_stage stage = slot->record->deploy_stage;
	if (stage < DEPLOY_ONESHOTS || stage == DEPLOY_ACCEPTED) {
		return false;
	}
	for (unsigned position = 0; position < 2; position++) {
		struct instance *instance = slot->instances[position];
		/* A oneshot is judged when all of it has gone. */
		if ((stopping_unasked(instance) && instance->record->candidate &&
		     !instance->config->completes) ||
		    passed_and_failed(slot, instance)) {
			struct error why;
			instance_explain(instance, &why);
			upgrade_fail(slot, instance, why.text);
			return true;
		}
	}
	if (slot->record->share > 0 && !slot_wanted(slot)) {
		deploy_reject(slot, nullptr, "lost the old instance beside its canary");
		return true;
	}
	return false;
}

void upgrade_revert(struct slot *slot) {
	struct slot_record *record = host_edit_slot(slot);
	bool begun = !record->upgrade_queued;
	bool canary = record->share > 0;
	record->upgrade_queued = false;
	record->soak_ms = record->share = 0;
	if (slot->pending->release != slot->config->release) {
		release_set(slot, &slot->rejected, slot->pending);
	}
	/* A oneshot that is running goes on to its end. */
	if (slot->pending->completes && slot_candidate(slot) != nullptr) {
		return;
	}
	bool ran = record->upgrade != UPGRADE_STARTING || slot_candidate(slot) != nullptr;
	drop_candidate(slot);
	struct instance *current = slot_current(slot);
	bool old_stays =
		instance_running(current) && current->config->release == slot->config->release;
	if (!begun || !slot_wanted(slot) ||
	    (slot->pending->completes && (ran || slot->config->completes)) || canary) {
		return;
	}
	if (record->was_stopped && !slot->service->config->essential) {
		slot_give_up(slot, OUTCOME_NONE);
		record->stop_reason = STOP_TERMINATE;
	} else if (old_stays || slot->pending->release == slot->config->release) {
		return;
	} else if (record->track_record == RELEASE_UNTRIED) {
		/* There is nothing better to go back to. */
		release_adopt(slot, slot->pending);
		release_set(slot, &slot->rejected, nullptr);
	} else if (in_phase(current, PHASE_READY)) {
		record->upgrade_queued = true;
	} else {
		/* It is not serving, so it need not wait for its turn. */
		record->upgrade = UPGRADE_STARTING;
		slot_want_up(slot);
	}
}
