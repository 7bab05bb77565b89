/*
 * Turns a request into orders for slots. Starts are saved in dependency order and stops against it,
 * so that a crash in between leaves nothing running without what it needs.
 */
#include <errno.h>

#include "core/deploy.h"
#include "core/internal.h"

constexpr size_t DEPENDENTS_LISTED_MAX = 20;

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

static bool deploys(enum verb verb) {
	return verb == VERB_UPGRADE || verb == VERB_ROLLBACK || verb == VERB_PROMOTE;
}

static bool brings_up(enum verb verb) {
	return verb == VERB_START || verb == VERB_RESTART || deploys(verb);
}

/* What `--all` stands for: it runs no oneshot again, and replaces only what is meant to run. */
static bool among_all(const struct slot *slot, enum verb verb) {
	if (verb == VERB_WAIT_READY) {
		return !slot_stopped(slot) && !is_job(slot->service->config);
	}
	if (!brings_up(verb)) {
		return true;
	}
	const struct service_config *config = slot->service->config;
	if (is_job(config)) {
		return verb != VERB_RESTART;
	}
	return verb == VERB_START ? slot_starts_unnamed(slot)
	                          : !config->completes && !slot_stopped(slot);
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
		if (slot->record->retired &&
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

/* What a request has found out, on its way through the services. */
struct orders {
	struct request *request;
	struct deploy *deploy;
	bool oneshots_named;
	size_t dependents;
};

static void order_selected(struct orders *orders, struct slot *slot) {
	struct request *request = orders->request;
	enum awaits awaits = AWAITS_START;
	if (is_job(slot->service->config) &&
	    (request->verb == VERB_START || request->verb == VERB_RESTART)) {
		job_schedule(slot, true);
		slot_changed(slot);
		if (request->all) {
			return;
		}
	}
	switch (request->verb) {
	case VERB_START:
		order_start(slot);
		break;
	case VERB_RESTART:
		order_restart(slot);
		break;
	case VERB_UPGRADE:
	case VERB_ROLLBACK:
	case VERB_PROMOTE:
		/* Oneshots run before any server is upgraded, and may need this one. */
		if (orders->oneshots_named && slot->service->marked &&
		    !slot->service->config->completes) {
			start_as_need(nullptr, slot);
		}
		deploy_order(request, slot, orders->deploy);
		return;
	case VERB_TERMINATE:
		order_stop(slot, STOP_TERMINATE, request->grace_us);
		awaits = AWAITS_STOP;
		break;
	case VERB_KILL:
		order_kill(slot, STOP_TERMINATE);
		awaits = AWAITS_STOP;
		break;
	default:
		awaits = request->verb == VERB_WAIT_READY ? AWAITS_READY : AWAITS_IDLE;
		break;
	}
	request_watch(request, slot, awaits);
}

static void note_dependent(struct orders *orders, const struct service *service) {
	if (++orders->dependents <= DEPENDENTS_LISTED_MAX) {
		buf_printf(&orders->request->notes, "%s%s",
		           orders->dependents == 1 ? "also stopping what needs it: " : ", ",
		           service->config->name);
	}
}

static void order_service(struct orders *orders, struct service *service) {
	struct request *request = orders->request;
	bool unnamed = false;
	for (size_t i = 0; i < service->slot_count; i++) {
		struct slot *slot = service->slots[i];
		bool dependent = service->marked && request->verb == VERB_TERMINATE;
		if (slot->selected || (dependent && slot_active(slot))) {
			unnamed |= !slot->selected;
			order_selected(orders, slot);
		} else if (service->marked && !dependent) {
			start_as_need(request, slot);
		}
		slot->selected = false;
	}
	if (unnamed) {
		note_dependent(orders, service);
	}
}

void start_as_need(struct request *request, struct slot *slot) {
	/* An instance that was terminated alone stays so while its siblings do the work. */
	bool spare = slot_stopped(slot) && slot->service->tally[FACT_UP] > 0;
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
	struct orders orders = {.request = request};
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service = core->services[i];
		orders.oneshots_named |=
			service->named && service->config->completes && !is_job(service->config);
		for (size_t at = 0; at < service->slot_count; at++) {
			reached += service->marked || service->slots[at]->selected;
		}
	}
	int result =
		deploys(request->verb) ? deploy_prepare(core, request, &orders.deploy, error) : 0;
	if (result == 0) {
		result = request_reserve(request, reached, error);
	}
	for (size_t i = 0; i < core->service_count; i++) {
		struct service *service = core->ordered[upward ? i : core->service_count - 1 - i];
		if (result == 0) {
			order_service(&orders, service);
			continue;
		}
		for (size_t at = 0; at < service->slot_count; at++) {
			service->slots[at]->selected = false;
		}
	}
	if (orders.dependents > DEPENDENTS_LISTED_MAX) {
		buf_printf(&request->notes, " and %zu more",
		           orders.dependents - DEPENDENTS_LISTED_MAX);
	}
	if (orders.dependents > 0) {
		buf_add_char(&request->notes, '\n');
	}
	deploy_submit(core, orders.deploy);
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
