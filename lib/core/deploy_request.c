/* What `upgrade`, `rollback`, `promote` and a recycle ask of deploys. */
#include <errno.h>

#include "config/release.h"
#include "core/deploy.h"
#include "core/internal.h"

/* The deploy that `rollback` undoes, rather than going back to an earlier release; or nullptr. */
static struct deploy *undoable(const struct slot *slot) {
	struct deploy *deploy = slot->service->deploy;
	return deploy != nullptr && deploy->kind != DEPLOY_RECYCLE ? deploy : nullptr;
}

static bool awaits_promotion(const struct service *service) {
	return service->deploy != nullptr && service->deploy->stage == DEPLOY_CANARY;
}

static int check_canary(const struct slot *slot, struct error *error) {
	const struct service_config *config = slot->service->config;
	const struct instance *current = slot_current(slot);
	if (!config->overlap || !slot->config->overlap) {
		return error_set(error, EINVAL,
		                 "%s has overlap = no, so a canary cannot run beside it",
		                 config->name);
	}
	if (!host_can_share(slot_core(slot), config)) {
		return error_set(error, EINVAL,
		                 "%s listens on a Unix socket or on one from systemd, where a "
		                 "canary cannot be given a share",
		                 config->name);
	}
	return in_phase(current, PHASE_READY) && slot->record->stop_reason == STOP_NONE
	               ? 0
	               : error_set(error, EINVAL,
	                           "%s is not ready, so a canary has nothing to run beside",
	                           slot_label(slot).text);
}

static int check_previous(struct slot *slot, struct error *error) {
	const char *name = slot->service->config->name;
	struct service_config *previous = slot->previous;
	if (previous == nullptr || !service_can_launch(previous)) {
		return error_set(error, ENOENT, "%s has no previous good release to roll back to",
		                 name);
	}
	struct service_config *now = host_resolve(slot_core(slot), previous, false, slot->config);
	bool gone = !same_folder(now, previous) && release_folder(previous) != nullptr;
	service_config_unref(now);
	return gone ? error_set(error, ENOENT, "the previous release of %s, %s, is gone", name,
	                        release_folder(previous))
	            : 0;
}

/* For the first selected slot of a service. */
static int check(struct slot *slot, const struct request *request, struct error *error) {
	struct service *service = slot->service;
	if (request->verb == VERB_PROMOTE) {
		if (!awaits_promotion(service)) {
			return error_set(error, ENOENT, "%s has no canary", service->config->name);
		}
		return deploy_reserve(service->deploy,
		                      service->core->tally[FACT_ALIVE] + service->slot_count)
		               ? 0
		               : error_no_memory(error);
	}
	if (request->verb == VERB_ROLLBACK) {
		return undoable(slot) != nullptr ? 0 : check_previous(slot, error);
	}
	return request->share > 0 ? check_canary(slot, error) : 0;
}

int deploy_prepare(struct core *core, const struct request *request, struct deploy **deploy,
                   struct error *error) {
	size_t count = 0;
	struct slot *oneshot = nullptr;
	bool any_server = false;
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service = core->services[i];
		size_t before = count;
		for (size_t at = 0; at < service->slot_count; at++) {
			struct slot *slot = service->slots[at];
			if (!slot->selected || count++ > before) {
				continue;
			}
			/* A oneshot that is named with a server only comes along. */
			int result = service->config->completes ? 0 : check(slot, request, error);
			if (result < 0) {
				return result;
			}
			any_server |= !service->config->completes;
			oneshot = service->config->completes ? slot : oneshot;
		}
	}
	int result = !any_server && oneshot != nullptr ? check(oneshot, request, error) : 0;
	if (result < 0 || request->verb == VERB_PROMOTE) {
		return result;
	}
	*deploy = deploy_create(request->verb == VERB_ROLLBACK ? DEPLOY_ROLLBACK : DEPLOY_UPGRADE,
	                        count);
	if (*deploy == nullptr) {
		return error_no_memory(error);
	}
	(*deploy)->soak_us = request->soak_us;
	(*deploy)->share = request->verb == VERB_UPGRADE ? request->share : 0;
	return 0;
}

/* Instances that a reload has added since the canary began must follow it too. */
static void enlist_newcomers(struct deploy *deploy) {
	size_t count = deploy->member_count;
	for (size_t i = 0; i < count; i++) {
		const struct slot *canary = deploy->members[i];
		struct service *service = canary->service;
		for (size_t at = 0; takes_part(canary, deploy) && canary->record->share > 0 &&
		                    at < service->slot_count;
		     at++) {
			struct slot *slot = service->slots[at];
			if (slot->record->deploy == 0 && slot_wanted(slot) &&
			    deploy->member_count < deploy->member_capacity) {
				deploy_add(deploy, slot);
				deploy_enlist(deploy, slot, canary->pending);
			}
		}
	}
}

void deploy_order(struct request *request, struct slot *slot, struct deploy *deploy) {
	struct deploy *running = undoable(slot);
	if (request->verb == VERB_PROMOTE) {
		if (awaits_promotion(slot->service)) {
			enlist_newcomers(running);
			deploy_set_stage(running, DEPLOY_SERVERS);
		}
		if (running != nullptr && takes_part(slot, running)) {
			request_watch_deploy(request, slot, AWAITS_DEPLOY, running);
		}
	} else if (request->verb == VERB_ROLLBACK && running != nullptr) {
		bool repeated = running->kind == DEPLOY_ROLLBACK;
		if (!repeated && running->stage < DEPLOY_ACCEPTED) {
			running->called_off = true;
			deploy_reject(slot, nullptr, "was rolled back");
		}
		if (takes_part(slot, running)) {
			request_watch_deploy(request, slot,
			                     repeated ? AWAITS_DEPLOY : AWAITS_REVERT, running);
		}
	} else {
		deploy_add(deploy, slot);
		request_watch_deploy(request, slot, AWAITS_DEPLOY, deploy);
	}
}

bool core_recycle(struct instance *instance, const char *why) {
	struct slot *slot = instance->slot;
	struct core *core = slot_core(slot);
	if (instance != slot_current(slot) || !slot_has(slot, FACT_UP) || slot->deploy_count > 0 ||
	    slot->service->deploy != nullptr || core->record.shutting_down) {
		return false;
	}
	struct deploy *deploy = deploy_create(DEPLOY_RECYCLE, 1);
	if (deploy == nullptr) {
		return false;
	}
	core_tick(core);
	deploy->soak_us = 0;
	deploy_add(deploy, slot);
	report_event((struct event){.slot = slot,
	                            .instance = instance,
	                            .weight = WEIGHT_ROUTINE,
	                            .deploy = true},
	             "recycling it: %s", why);
	deploy_submit(core, deploy);
	deploy_begin(core, deploy);
	return true;
}
