/* What a config, first or new, asks of each slot: to start, to go, or to be replaced. */
#include "core/internal.h"

void slot_renew(struct slot *slot) {
	slot->record =
		(struct slot_record){.index = slot->record.index, .stop_grace_us = USEC_UNSET};
	slot_use(slot, slot->service->config);
	text_replace(&slot->failure, nullptr);
	slot->fresh = true;
	slot_recount(slot);
}

/* The settings that it runs or is trying, or else those that it would start with. */
static const struct service_config *newest_config(const struct slot *slot) {
	const struct instance *other = slot_other(slot);
	const struct instance *newest =
		other != nullptr && other->record->candidate ? other : slot_current(slot);
	bool stays = newest != nullptr && (newest->record->candidate || !instance_stopping(newest));
	return stays ? newest->config : slot->config;
}

bool slot_outdated(const struct slot *slot, const struct service_config *config) {
	const struct service_config *newest = newest_config(slot);
	bool oneshot = config->type == TYPE_ONESHOT && newest->type == TYPE_ONESHOT;
	bool meant_to_run = slot_wanted(slot) || slot->record.rest == STATE_FAILED;
	return meant_to_run && !oneshot && newest->fingerprint != config->fingerprint;
}

/* New instances join their siblings, running or stopped. A new service follows `autostart`. */
static bool new_slots_start(const struct service *service) {
	bool siblings = false;
	for (size_t i = 0; i < service->slot_count; i++) {
		const struct slot *slot = service->slots[i];
		if (!slot->fresh && !slot->record.retired) {
			if (slot->record.rest != STATE_STOPPED) {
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

static void name_if_starting(struct service *service) {
	bool starts = new_slots_start(service);
	service->named = false;
	for (size_t i = 0; i < instances_wanted(service); i++) {
		struct slot *slot = service->slots[i];
		bool added = slot->fresh || slot->record.retired;
		slot->selected = added ? starts : slot_outdated(slot, service->config);
		service->named |= slot->selected;
	}
	/* A running service may have come to need a new one that would not start by itself. */
	for (size_t i = 0; i < service->before_count && service->tally[FACT_ALIVE] > 0; i++) {
		struct edge *edge = &service->edges[i];
		if (edge->needs && !service->removed && edge->service->slots[0]->fresh) {
			edge->service->marked = true;
		}
	}
}

/* Settings that a running process need not know of apply to it at once. */
static void refresh(struct service_config **place, struct service_config *config) {
	if ((*place)->fingerprint == config->fingerprint) {
		config_replace(place, config);
	}
}

static void reconcile_slot(struct slot *slot, struct request *request) {
	struct service_config *config = slot->service->config;
	bool added = slot->fresh || slot->record.retired;
	refresh(&slot->config, config);
	for (unsigned position = 0; position < 2; position++) {
		if (slot->instances[position] != nullptr) {
			refresh(&slot->instances[position]->config, config);
		}
	}
	slot->record.retired = false;
	if (slot->selected && !added) {
		order_upgrade(slot);
		request_watch(request, slot, AWAITS_UPGRADE_BEGIN);
		return;
	}
	if (!slot_alive(slot) || config->type == TYPE_ONESHOT) {
		slot_use(slot, config);
	}
	if (slot->selected) {
		order_start(slot);
		request_watch(request, slot, AWAITS_START);
	} else if (slot->record.upgrade != UPGRADE_NONE) {
		request_watch(request, slot, AWAITS_UPGRADE_END);
	} else if (slot->service->marked) {
		start_as_need(request, slot);
	}
	if (!slot->selected) {
		slot_commit(slot);
		slot_touch(slot);
	}
}

/* Those retired before are told again: what held their stop back may have left the graph. */
static void retire_surplus(struct service *service, struct request *request) {
	for (size_t i = service->slot_count; i-- > instances_wanted(service);) {
		struct slot *slot = service->slots[i];
		slot->record.retired = true;
		slot->fresh = false;
		order_stop(slot, STOP_TERMINATE, USEC_UNSET);
		request_watch(request, slot, AWAITS_STOP);
	}
}

void slots_reconcile(struct core *core, struct request *request) {
	bool starting = !core->record.shutting_down;
	for (size_t i = 0; i < core->service_count; i++) {
		core->services[i]->marked = core->services[i]->named = false;
	}
	for (size_t i = 0; starting && i < core->service_count; i++) {
		name_if_starting(core->services[i]);
	}
	graph_mark(core, true);
	for (size_t i = core->service_count; i-- > 0;) {
		retire_surplus(core->ordered[i], request);
	}
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->ordered[i];
		for (size_t at = 0; at < instances_wanted(service); at++) {
			struct slot *slot = service->slots[at];
			reconcile_slot(slot, request);
			slot->selected = slot->fresh = false;
		}
	}
}
