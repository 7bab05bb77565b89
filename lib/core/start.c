/* When a slot starts an instance. */
#include "core/deploy.h"
#include "core/internal.h"

constexpr usec_t OUT_OF_MEMORY_RETRY_US = 100 * USEC_PER_MS;

/* The need that no one is starting, or nullptr. */
static const struct service *missing_need(const struct service *service, bool restart,
                                          bool *failed) {
	const struct service *stopped = nullptr;
	unsigned missing = service->influenced[INFLUENCE_FAILS_START] +
	                   service->influenced[INFLUENCE_NEED_STOPPED];
	for (size_t i = 0; missing > 0 && i < service->before_count; i++) {
		const struct edge *edge = &service->edges[i];
		unsigned exerted = edge->service->exerted[edge->needs];
		if (restart && edge->service->config->completes) {
			continue;
		}
		if ((*failed = (exerted >> INFLUENCE_FAILS_START & 1) != 0)) {
			return edge->service;
		}
		if (stopped == nullptr && (exerted >> INFLUENCE_NEED_STOPPED & 1) != 0) {
			stopped = edge->service;
		}
	}
	return stopped;
}

/* It only brings back what has run already, and so takes no notice of oneshots. */
static bool is_restart(const struct slot *slot, bool candidate) {
	const struct slot_record *record = slot->record;
	return record->restarting && !slot->config->completes &&
	       (!candidate || slot_reverting(slot) || record->deploy_kind >= DEPLOY_ROLLBACK);
}

bool launch_delayed(const struct slot *slot, bool candidate) {
	return slot->service->influenced[is_restart(slot, candidate) ? INFLUENCE_DELAYS_RESTART
	                                                             : INFLUENCE_DELAYS_START] > 0;
}

bool launch_give_up(struct slot *slot, bool candidate) {
	bool failed = false;
	const struct service *need =
		missing_need(slot->service, is_restart(slot, candidate), &failed);
	if (need == nullptr) {
		return false;
	}
	struct error why;
	error_set(&why, 0, "needs %s, which %s", need->config->name,
	          failed ? "has failed" : "is not running");
	watches_fail(slot, AWAITS_START, nullptr, why.text);
	if (slot->record->upgrade != UPGRADE_NONE) {
		upgrade_fail(slot, nullptr, why.text);
		return true;
	}
	if (failed) {
		text_replace(&slot->failure, why.text);
		slot_give_up(slot, OUTCOME_FAILED);
		report_event((struct event){.slot = slot,
		                            .weight = WEIGHT_TROUBLE,
		                            .failure = FAILURE_START},
		             "%s", why.text);
		shutdown_for_essential(slot);
	}
	return failed;
}

static const char *why_launched(const struct slot *slot, bool candidate) {
	if (candidate) {
		return slot_reverting(slot) ? "to go back to its old release"
		       : slot->record->deploy_kind == DEPLOY_RECYCLE  ? "to recycle it"
		       : slot->record->deploy_kind == DEPLOY_ROLLBACK ? "for a rollback"
		       : slot->record->share > 0                      ? "as a canary"
		                                                      : "for an upgrade";
	}
	return slot->record->retry_at_us != 0            ? "again, as its restart setting asks"
	       : slot->record->follow == FOLLOW_SCHEDULE ? "on schedule"
	                                                 : "as asked";
}

static bool launch(struct slot *slot, unsigned position, bool candidate) {
	struct slot_record *record = host_edit_slot(slot);
	struct instance *instance = instance_create(slot, position, slot->config);
	if (instance == nullptr) {
		return slot_due(slot, slot_core(slot)->now_us + OUT_OF_MEMORY_RETRY_US);
	}
	const char *why = why_launched(slot, candidate);
	config_replace(&instance->config, release_for_launch(slot, candidate));
	if (record->retry_at_us != 0) {
		record->restarts++;
	} else {
		text_replace(&slot->failure, nullptr);
	}
	record->retry_at_us = 0;
	record->outcome = OUTCOME_NONE;
	record->restarting = true;
	slot->upgraded |= candidate;
	*instance_edit(instance) = (struct instance_record){
		.fingerprint = instance->config->release,
		.started_us = slot_core(slot)->now_us,
		.generation = ++record->generation,
		.phase = PHASE_STARTING,
		.candidate = candidate,
	};
	bool brief = instance->config->ready.kind == CHECK_STARTED && !candidate;
	report(slot, instance, brief ? WEIGHT_DETAIL : WEIGHT_ROUTINE, "%s", why);
	return true;
}

/* Whether the current position may be filled although the other is taken. */
static bool may_join(const struct slot *slot) {
	const struct instance *other = slot_other(slot);
	bool canary = other->record->candidate && slot->record->share > 0;
	bool condemned = other->record->reason == STOP_UNHEALTHY && slot->record->retry_at_us != 0;
	return (canary || condemned) && other->config->overlap && slot->config->overlap &&
	       slot->record->follow == FOLLOW_NOTHING && slot->record->stop_reason == STOP_NONE;
}

bool launch_advance(struct slot *slot) {
	const struct slot_record *record = slot->record;
	const struct service *service = slot->service;
	bool upgrading = record->upgrade == UPGRADE_STARTING && slot_candidate(slot) == nullptr;
	bool beside = upgrading && slot_other(slot) == nullptr &&
	              in_phase(slot_current(slot), PHASE_READY) && upgrade_overlaps(slot);
	bool vacant =
		slot_current(slot) == nullptr && (slot_other(slot) == nullptr || may_join(slot));
	/* The upgrade will run a oneshot, and once is enough. */
	bool upgrade_follows = record->upgrade_queued && slot->pending->completes;
	if (!slot_wanted(slot) || !(vacant || beside) || upgrade_follows ||
	    record->follow == FOLLOW_SIBLINGS || !slot_due(slot, record->retry_at_us) ||
	    service->tally[FACT_STRANDED] > 0) {
		return false;
	}
	/* A canary only ever starts beside an old instance. */
	bool candidate = beside || (upgrading && record->share == 0);
	if (launch_delayed(slot, candidate)) {
		return launch_give_up(slot, candidate);
	}
	if (!host_can_launch(service->core)) {
		list_remove(&slot->dirty);
		list_append(&service->core->launch_queue, &slot->dirty);
		return false;
	}
	return launch(slot, record->current ^ beside, candidate);
}
