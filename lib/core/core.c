/* The core's own life, and the loop that advances whatever something has happened to. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/deploy.h"
#include "core/internal.h"

void core_init(struct core *core, void *host) {
	*core = (struct core){.host = host, .record.shutdown_grace_us = USEC_UNSET};
	list_init(&core->dirty_slots);
	list_init(&core->dirty_services);
	list_init(&core->launch_queue);
	list_init(&core->backlog);
	list_init(&core->requests);
	list_init(&core->deploys);
}

void slot_free(struct slot *slot) {
	for (unsigned position = 0; position < 2; position++) {
		if (slot->instances[position] != nullptr) {
			instance_free(slot->instances[position]);
		}
	}
	list_remove(&slot->dirty);
	service_config_unref(slot->config);
	service_config_unref(slot->previous);
	service_config_unref(slot->pending);
	service_config_unref(slot->rejected);
	free(slot->failure);
	free(slot);
}

struct service *service_create(struct core *core) {
	struct service *service = malloc(sizeof(*service));
	if (service != nullptr) {
		*service = (struct service){.core = core, .slots = &service->only_slot};
	}
	return service;
}

static struct slot **allocated_slots(const struct service *service) {
	return service->slots != &service->only_slot ? service->slots : nullptr;
}

bool service_reserve_slots(struct service *service, size_t count) {
	if (count <= 1) {
		return true;
	}
	bool inline_so_far = allocated_slots(service) == nullptr;
	struct slot **slots = reallocarray(allocated_slots(service), count, sizeof(struct slot *));
	if (slots != nullptr) {
		slots[0] = inline_so_far ? service->only_slot : slots[0];
		service->slots = slots;
	}
	return slots != nullptr;
}

struct service_stats *stats_to_update(struct service *service) {
	static struct service_stats lost;
	if (service->stats == nullptr) {
		service->stats = calloc(1, sizeof(*service->stats));
	}
	return service->stats != nullptr ? service->stats : &lost;
}

void service_free(struct service *service) {
	for (size_t i = 0; i < service->slot_count; i++) {
		slot_free(service->slots[i]);
	}
	list_remove(&service->dirty);
	service_config_unref(service->config);
	free(allocated_slots(service));
	free(service->stats);
	free(service);
}

void core_finish(struct core *core) {
	list_for_each_safe (link, &core->requests) {
		core_forget(CONTAINER_OF(link, struct request, link));
	}
	list_for_each_safe (link, &core->deploys) {
		deploy_free(CONTAINER_OF(link, struct deploy, link));
	}
	for (size_t i = 0; i < core->service_count; i++) {
		service_free(core->services[i]);
	}
	free(core->services);
	free(core->ordered);
	free(core->timers);
	free(core->edges);
	if (core->config != nullptr) {
		config_destroy(core->config);
	}
}

void config_replace(struct service_config **field, struct service_config *config) {
	struct service_config *old = *field;
	*field = config != nullptr ? service_config_ref(config) : nullptr;
	service_config_unref(old);
}

void text_replace(char **field, const char *text) {
	char *old = *field;
	*field = text != nullptr ? strdup(text) : nullptr;
	free(old);
}

void text_format(char **field, const char *format, ...) {
	struct buf text = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	free(*field);
	*field = buf_take(&text);
}

void core_tick(struct core *core) {
	core->now_us = host_now(core);
}

void slot_touch(struct slot *slot) {
	list_remove(&slot->dirty);
	list_append(&slot_core(slot)->dirty_slots, &slot->dirty);
}

void service_touch(struct service *service) {
	if (!list_linked(&service->dirty)) {
		list_append(&service->core->dirty_services, &service->dirty);
	}
}

bool slot_due(struct slot *slot, usec_t when) {
	if (slot_core(slot)->now_us >= when) {
		return true;
	}
	slot->wake_us = usec_min(slot->wake_us, when);
	return false;
}

static struct slot *next_slot(struct core *core) {
	struct list *link = list_shift(&core->dirty_slots);
	link = link != nullptr ? link : list_shift(&core->backlog);
	if (link == nullptr && core->timer_count > 0 &&
	    core->timers[0]->wake_us <= core->run_began_us) {
		list_remove(&core->timers[0]->dirty);
		return core->timers[0];
	}
	if (link == nullptr && !list_empty(&core->launch_queue) && host_can_launch(core)) {
		link = list_shift(&core->launch_queue);
	}
	return link != nullptr ? CONTAINER_OF(link, struct slot, dirty) : nullptr;
}

usec_t core_run(struct core *core, size_t batch) {
	/* Later timers wait for a new run, or launches that fail at once could keep it for ever. */
	if (!core->interrupted) {
		core->run_began_us = host_now(core);
	}
	for (;;) {
		/* Services first: no slot may decide on a neighbour's stale word. */
		struct list *link = list_shift(&core->dirty_services);
		if (link != nullptr) {
			service_advance(CONTAINER_OF(link, struct service, dirty));
			continue;
		}
		core->interrupted = batch == 0 &&
		                    !(list_empty(&core->dirty_slots) && list_empty(&core->backlog));
		if (core->interrupted) {
			list_splice(&core->backlog, &core->dirty_slots);
			return core->run_began_us;
		}
		core_tick(core);
		struct slot *slot = next_slot(core);
		if (slot != nullptr) {
			batch -= batch > 0;
			slot_settle(slot);
		} else if (!deploys_advance(core) && !shutdown_advance(core)) {
			break;
		}
	}
	requests_advance(core);
	return core->timer_count > 0 ? core->timers[0]->wake_us : USEC_NEVER;
}
