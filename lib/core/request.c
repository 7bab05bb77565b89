/*
 * Turns a request into orders for slots. Starts are saved in dependency order and stops against it,
 * so that a crash in between leaves nothing running without what it needs.
 */
#include <errno.h>

#include "core/internal.h"

static void select_targets(const struct target *targets, size_t count) {
	for (size_t i = 0; i < count; i++) {
		struct service *service = targets[i].service;
		bool one = targets[i].instance >= 0;
		size_t end = one ? (size_t)targets[i].instance + 1 : service->slot_count;
		for (size_t at = one ? end - 1 : 0; at < end && at < service->slot_count; at++) {
			service->slots[at]->selected = true;
		}
	}
}

static bool brings_up(enum verb verb) {
	return verb == VERB_START || verb == VERB_RESTART || verb == VERB_UPGRADE;
}

/* What `--all` stands for: it runs no oneshot again, and replaces only what is meant to run. */
static bool among_all(const struct slot *slot, enum verb verb) {
	if (verb == VERB_WAIT_READY) {
		return slot->record.rest != STATE_STOPPED;
	}
	if (!brings_up(verb)) {
		return true;
	}
	bool oneshot = slot->service->config->type == TYPE_ONESHOT;
	return verb == VERB_START ? slot_starts_unnamed(slot)
	                          : !oneshot && slot->record.rest != STATE_STOPPED;
}

/* Marks the services whose needs, or whose dependents, the request reaches too. */
static void mark_service(struct service *service, const struct request *request) {
	bool any = false;
	bool leaves_none = true;
	for (size_t i = 0; i < service->slot_count; i++) {
		struct slot *slot = service->slots[i];
		if (request->all) {
			slot->selected = among_all(slot, request->verb);
		}
		if (slot->record.retired &&
		    (brings_up(request->verb) || request->verb == VERB_WAIT_READY)) {
			slot->selected = false;
		}
		any |= slot->selected;
		leaves_none &= slot->selected || !slot_wanted(slot);
	}
	service->marked = false;
	bool spreads = brings_up(request->verb) || (request->verb == VERB_TERMINATE && leaves_none);
	service->named = any && spreads;
}

static void order_selected(struct request *request, struct slot *slot) {
	enum awaits awaits = AWAITS_START;
	switch (request->verb) {
	case VERB_START:
		order_start(slot);
		break;
	case VERB_RESTART:
		order_restart(slot);
		break;
	case VERB_UPGRADE:
		order_upgrade(slot);
		awaits = AWAITS_UPGRADE_BEGIN;
		break;
	case VERB_TERMINATE:
		order_stop(slot, STOP_TERMINATE, request->grace_us);
		awaits = AWAITS_STOP;
		break;
	case VERB_KILL:
		order_kill(slot, STOP_TERMINATE);
		awaits = AWAITS_STOP;
		break;
	default:
		awaits = request->verb == VERB_WAIT_READY ? AWAITS_READY : AWAITS_REST;
		break;
	}
	request_watch(request, slot, awaits);
}

static void order_service(struct request *request, struct service *service) {
	for (size_t i = 0; i < service->slot_count; i++) {
		struct slot *slot = service->slots[i];
		bool dependent = service->marked && request->verb == VERB_TERMINATE;
		if (slot->selected || (dependent && slot_active(slot))) {
			order_selected(request, slot);
		} else if (service->marked && !dependent) {
			start_as_need(request, slot);
		}
		slot->selected = false;
	}
}

void start_as_need(struct request *request, struct slot *slot) {
	/* An instance that was terminated alone stays so while its siblings do the work. */
	bool spare = slot->record.rest == STATE_STOPPED && slot->service->tally[FACT_UP] > 0;
	if (slot_starts_unnamed(slot) && !slot_has(slot, FACT_UP) && !spare) {
		order_start(slot);
		request_watch(request, slot, AWAITS_START);
	}
}

static int order_slots(struct core *core, struct request *request, const struct target *targets,
                       size_t target_count, struct error *error) {
	select_targets(targets, target_count);
	for (size_t i = 0; i < core->service_count; i++) {
		mark_service(core->services[i], request);
	}
	bool upward = brings_up(request->verb);
	graph_mark(core, upward);
	size_t reached = 0;
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service = core->services[i];
		for (size_t at = 0; at < service->slot_count; at++) {
			reached += service->marked || service->slots[at]->selected;
		}
	}
	int result = request_reserve(request, reached, error);
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->ordered[upward ? i : core->service_count - 1 - i];
		if (result == 0) {
			order_service(request, service);
			continue;
		}
		for (size_t at = 0; at < service->slot_count; at++) {
			service->slots[at]->selected = false;
		}
	}
	return result;
}

int core_request(struct core *core, struct request *request, const struct target *targets,
                 size_t target_count, struct error *error) {
	core_tick(core);
	if (core->record.shutting_down && brings_up(request->verb)) {
		return error_set(error, ESHUTDOWN, "the supervisor is shutting down");
	}
	if (request->verb == VERB_SHUTDOWN) {
		core_shutdown(core, request->grace_us);
	} else {
		int result = order_slots(core, request, targets, target_count, error);
		if (result < 0) {
			return result;
		}
	}
	list_append(&core->requests, &request->link);
	return 0;
}

bool core_signal(struct slot *slot, int signal) {
	bool any = false;
	for (unsigned position = 0; position < 2; position++) {
		struct instance *instance = slot->instances[position];
		if (instance != nullptr && !instance_exited(instance)) {
			host_signal(instance, signal);
			any = true;
		}
	}
	return any;
}
