/*
 * Moves the core's services and slots over to a config. All memory is found first, so a failure
 * changes nothing.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/deploy.h"
#include "core/internal.h"

struct plan {
	struct service **services, **ordered;
	struct edge *edges;
	struct deploy *deploy;
	size_t kept_count, new_slot_count, slot_total;
};

/* A slot that the config no longer has is kept, out of sight, until the next config. */
static bool slot_finished(const struct slot *slot) {
	return slot->record->retired && !slot_alive(slot) && list_empty(&slot->watches) &&
	       slot->deploy_count == 0;
}

static void drop_finished_slots(struct service *service) {
	while (service->slot_count > 0 && slot_finished(service->slots[service->slot_count - 1])) {
		struct slot *slot = service->slots[--service->slot_count];
		slot_give_up(slot, OUTCOME_NONE);
		slot_commit(slot);
		slot->wake_us = USEC_NEVER;
		timers_update(service->core, slot);
		host_slot_removed(slot);
		slot_free(slot);
	}
}

/* Makes the slots that `service` lacks, behind those it has and not yet counted. */
static bool stock_slots(struct service *service, size_t wanted, struct plan *plan) {
	size_t count = service->slot_count;
	plan->slot_total += wanted > count ? wanted : count;
	if (wanted <= count) {
		return true;
	}
	if (!service_reserve_slots(service, wanted)) {
		return false;
	}
	struct slot **slots = service->slots;
	for (; count + service->stocked < wanted; service->stocked++) {
		if ((slots[count + service->stocked] = malloc(sizeof(struct slot))) == nullptr) {
			return false;
		}
		plan->new_slot_count++;
	}
	return true;
}

static void discard(struct plan *plan, const struct config *config) {
	for (size_t i = 0; plan->services != nullptr && i < config->service_count; i++) {
		struct service *service = plan->services[i];
		for (; service != nullptr && service->stocked > 0; service->stocked--) {
			free(service->slots[service->slot_count + service->stocked - 1]);
		}
		if (service != nullptr && service->config == nullptr) {
			service_free(service);
		}
	}
	free(plan->services);
	free(plan->ordered);
	free(plan->edges);
	deploy_free(plan->deploy);
}

static bool prepare(struct core *core, struct config *config, struct plan *plan) {
	size_t bound = config->service_count + core->service_count + 1;
	plan->services = calloc(bound, sizeof(struct service *));
	plan->ordered = calloc(bound, sizeof(struct service *));
	if (plan->services == nullptr || plan->ordered == nullptr) {
		return false;
	}
	size_t edge_bound = 1;
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service =
			core->ordered != nullptr ? core->ordered[i] : core->services[i];
		drop_finished_slots(service);
		ptrdiff_t at =
			config->service_count > 0 ? config_find(config, service->config->name) : -1;
		if (at >= 0) {
			plan->services[at] = service;
		} else if (service->slot_count > 0) {
			plan->ordered[config->service_count + plan->kept_count++] = service;
			plan->slot_total += service->slot_count;
			edge_bound += graph_edge_bound(service->config);
		}
	}
	for (size_t i = 0; i < config->service_count; i++) {
		if (plan->services[i] == nullptr) {
			plan->services[i] = service_create(core);
		}
		if (plan->services[i] == nullptr ||
		    !stock_slots(plan->services[i], config->services[i]->instances, plan)) {
			return false;
		}
		edge_bound += graph_edge_bound(config->services[i]);
	}
	plan->edges = calloc(edge_bound, sizeof(struct edge));
	if (plan->slot_total > core->timer_capacity) {
		struct slot **timers =
			reallocarray(core->timers, plan->slot_total, sizeof(struct slot *));
		if (timers == nullptr) {
			return false;
		}
		core->timers = timers;
		core->timer_capacity = plan->slot_total;
	}
	size_t old_slot_count = plan->slot_total - plan->new_slot_count;
	if (old_slot_count > 0 &&
	    (plan->deploy = deploy_create(DEPLOY_RELOAD, old_slot_count)) == nullptr) {
		return false;
	}
	return plan->edges != nullptr;
}

static void adopt(struct service *service, struct service_config *config) {
	service->removed = false;
	config_replace(&service->config, config);
	for (; service->stocked > 0; service->stocked--) {
		struct slot *slot = service->slots[service->slot_count];
		slot_init(slot, service);
		slot->record = host_slot_added(slot);
		host_edit_slot(slot)->index = service->slot_count - 1;
		slot_renew(slot);
	}
}

static int compare_names(const void *a, const void *b) {
	return strcmp((*(struct service *const *)a)->config->name,
	              (*(struct service *const *)b)->config->name);
}

static void commit(struct core *core, struct config *config, struct plan *plan) {
	size_t count = config->service_count;
	for (size_t i = 0; i < core->service_count; i++) {
		core->services[i]->removed = true;
	}
	for (size_t i = 0; i < count; i++) {
		adopt(plan->services[i], config->services[i]);
		plan->ordered[i] = plan->services[config->start_order[i]];
	}
	for (size_t i = 0; i < core->service_count; i++) {
		if (core->services[i]->slot_count == 0) {
			service_free(core->services[i]);
		}
	}
	memcpy(plan->services + count, plan->ordered + count,
	       plan->kept_count * sizeof(struct service *));
	qsort(plan->services + count, plan->kept_count, sizeof(struct service *), compare_names);
	free(core->services);
	free(core->ordered);
	free(core->edges);
	if (core->config != nullptr) {
		config_destroy(core->config);
	}
	core->config = config;
	core->services = plan->services;
	core->ordered = plan->ordered;
	core->edges = plan->edges;
	core->service_count = count + plan->kept_count;
	graph_build(core, core->edges);
}

int core_apply(struct core *core, struct config *config, struct request *request,
               struct error *error) {
	core_tick(core);
	if (core->record.shutting_down && core->config != nullptr) {
		return error_set(error, ESHUTDOWN, "the supervisor is shutting down");
	}
	struct plan plan = {0};
	int result = prepare(core, config, &plan) ? 0 : error_no_memory(error);
	if (result == 0) {
		result = host_reserve(core, plan.new_slot_count, error);
	}
	if (result == 0 && request != nullptr) {
		result = request_reserve(request, plan.slot_total, error);
	}
	if (result < 0) {
		discard(&plan, config);
		return result;
	}
	commit(core, config, &plan);
	deploys_resume(core);
	slots_reconcile(core, request, plan.deploy);
	if (request != nullptr) {
		list_append(&core->requests, &request->link);
	}
	if (core->record.shutting_down) {
		shutdown_order(core);
	}
	return 0;
}
