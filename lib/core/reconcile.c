/* What a config, first or new, asks of each slot: to start, to go, or to be replaced. */
#include "config/release.h"
#include "core/deploy.h"
#include "core/internal.h"

void slot_renew(struct slot *slot) {
	struct slot_record *record = host_edit_slot(slot);
	*record = (struct slot_record){
		.index = record->index, .stop_grace_us = USEC_UNSET, .fresh = true};
	config_replace(&slot->previous, nullptr);
	config_replace(&slot->rejected, nullptr);
	release_set(slot, &slot->config, slot->service->config);
	text_replace(&slot->failure, nullptr);
	slot_recount(slot);
}

/* The settings that it is moving to, or runs, or else would start with. */
static const struct service_config *newest_config(const struct slot *slot) {
	if (slot->record->deploy != 0) {
		return slot_reverting(slot) ? slot->config : slot->pending;
	}
	return instance_running(slot_current(slot)) && slot->record->stop_reason == STOP_NONE
	               ? slot_current(slot)->config
	               : slot->config;
}

bool slot_outdated(const struct slot *slot, const struct service_config *config) {
	const struct service_config *newest = newest_config(slot);
	bool oneshot = config->completes && (newest->completes || is_job(config));
	bool meant_to_run = slot_wanted(slot) || slot->record->outcome == OUTCOME_FAILED ||
	                    (slot->record->upgrade_queued && !slot_reverting(slot));
	/* After a revert that could not go back, it runs one release and would restart another. */
	bool restarts_older = slot->record->deploy == 0 &&
	                      release_fingerprint(slot->config) != config->fingerprint;
	return meant_to_run && !oneshot &&
	       (restarts_older || release_fingerprint(newest) != config->fingerprint);
}

/* New instances join their siblings, running or stopped. A new service follows `autostart`. */
static bool new_slots_start(const struct service *service) {
	bool siblings = false;
	for (size_t i = 0; i < service->slot_count; i++) {
		const struct slot *slot = service->slots[i];
		if (!slot->record->fresh && !slot->record->retired) {
			if (!slot_stopped(slot) || slot->record->scheduled) {
				return true;
			}
			siblings = true;
		}
	}
	return !siblings && service->config->autostart;
}

static size_t instances_wanted(const struct service *service) {
	return service->removed ? 0 : service->config->instances;
}

static void name_if_starting(struct service *service, bool takeover) {
	bool starts = new_slots_start(service);
	service->named = false;
	for (size_t i = 0; i < instances_wanted(service); i++) {
		struct slot *slot = service->slots[i];
		bool added = slot->record->fresh || slot->record->retired;
		/* Only a user's reload tries again what has been turned down. */
		bool refused = takeover && slot->rejected != nullptr &&
		               release_fingerprint(slot->rejected) == service->config->fingerprint;
		slot->selected = added ? starts : slot_outdated(slot, service->config) && !refused;
		service->named |= slot->selected;
	}
	/* A running service may have come to need a new one that would not start by itself. */
	for (size_t i = 0; i < service->before_count && service->tally[FACT_ALIVE] > 0; i++) {
		struct edge *edge = &service->edges[i];
		if (edge->needs && !service->removed && edge->service->slots[0]->record->fresh) {
			edge->service->marked = true;
		}
	}
}

static bool has_siblings_up(const struct service *service) {
	return service->tally[FACT_ALIVE] + service->tally[FACT_BACKOFF] > 0 &&
	       !service->config->completes;
}

/* A job's settings are taken up by its next run. */
static void reconcile_job(struct slot *slot, bool added) {
	bool was_job = is_job(slot->config);
	bool on = added ? slot->selected : was_job ? slot->record->scheduled : !slot_stopped(slot);
	if (!slot->config->completes && slot_active(slot)) {
		order_stop(slot, STOP_TERMINATE, USEC_UNSET);
	}
	if (!was_job) {
		release_adopt(slot, slot->service->config);
	}
	job_schedule(slot, on && !slot_core(slot)->record.shutting_down);
}

/* A deploy under way is already doing what this config asks. */
static bool moving_to_latest(const struct slot *slot) {
	return slot->record->deploy != 0 && !slot_reverting(slot) &&
	       !slot->service->deploy->paused &&
	       release_fingerprint(slot->config) != slot->service->config->fingerprint;
}

static void reconcile_slot(struct slot *slot, struct request *request, struct deploy *deploy) {
	struct service *service = slot->service;
	struct service_config *config = service->config;
	struct slot_record *record = host_edit_slot(slot);
	bool added = slot->record->fresh || record->retired;
	record->retired = record->fresh = false;
	if (record->retry_at_us != 0) {
		record->retry_at_us = usec_min(record->retry_at_us,
		                               service->core->now_us +
		                                       slot->config->shared->restart_max_delay_us);
	}
	if (is_job(config)) {
		reconcile_job(slot, added);
		slot->selected = false;
	} else if (record->scheduled) {
		job_schedule(slot, false);
	}
	/* A oneshot is not run again for a change, but a retry takes it. */
	if (config->completes && slot->config->completes && record->deploy == 0 &&
	    !slot->selected && slot->config->fingerprint != config->fingerprint) {
		release_adopt(slot, config);
	}
	if (slot->selected && added) {
		bool joins = has_siblings_up(service) && !slot_alive(slot);
		order_start(slot);
		request_watch(request, slot, AWAITS_START);
		if (!joins) {
			return;
		}
		host_edit_slot(slot)->follow = FOLLOW_SIBLINGS;
	} else if (slot->selected) {
		deploy_add(deploy, slot);
		request_watch_deploy(request, slot, AWAITS_DEPLOY, deploy);
	} else if (moving_to_latest(slot)) {
		request_watch_deploy(request, slot, AWAITS_DEPLOY, service->deploy);
	} else if (service->marked) {
		start_as_need(request, slot);
	}
	slot_changed(slot);
}

/* Those retired before are told again: what held their stop back may have left the graph. */
static void retire_surplus(struct service *service, struct request *request) {
	for (size_t i = service->slot_count; i-- > instances_wanted(service);) {
		struct slot *slot = service->slots[i];
		host_edit_slot(slot)->retired = true;
		host_edit_slot(slot)->fresh = false;
		order_stop(slot, STOP_TERMINATE, USEC_UNSET);
		request_watch(request, slot, AWAITS_STOP);
	}
}

/* This comes first, as it may call off a deploy, and so change what other slots are moving to. */
static void leave_deploys(struct service *service) {
	for (size_t i = 0; i < service->slot_count; i++) {
		struct slot *slot = service->slots[i];
		if (i >= instances_wanted(service)) {
			deploys_leave(slot, nullptr);
		} else if (is_job(service->config) && !slot->config->completes) {
			deploys_leave(slot, "has become a job");
		}
	}
}

void slots_reconcile(struct core *core, struct request *request, struct deploy *deploy) {
	bool starting = !core->record.shutting_down;
	for (size_t i = 0; i < core->service_count; i++) {
		core->services[i]->marked = core->services[i]->named = false;
		release_refresh(core->services[i]);
		leave_deploys(core->services[i]);
	}
	for (size_t i = 0; starting && i < core->service_count; i++) {
		name_if_starting(core->services[i], request == nullptr);
	}
	graph_mark(core, true);
	for (size_t i = core->service_count; i-- > 0;) {
		retire_surplus(core->ordered[i], request);
	}
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->ordered[i];
		for (size_t at = 0; at < instances_wanted(service); at++) {
			struct slot *slot = service->slots[at];
			reconcile_slot(slot, request, deploy);
			slot->selected = false;
		}
		release_share(service);
	}
	if (deploy != nullptr) {
		deploy->soak_us = request != nullptr ? request->soak_us : USEC_UNSET;
	}
	deploy_submit(core, deploy);
}
