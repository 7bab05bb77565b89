/* An instance's making and unmaking, and the one place where its phase changes. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/internal.h"

struct instance *instance_create(struct slot *slot, unsigned position,
                                 struct service_config *config) {
	struct instance *instance = malloc(sizeof(*instance));
	if (instance != nullptr) {
		*instance = (struct instance){
			.slot = slot,
			.record = &slot->record->instances[position],
			.config = service_config_ref(config),
		};
		slot->instances[position] = instance;
	}
	return instance;
}

void instance_free(struct instance *instance) {
	service_config_unref(instance->config);
	free(instance->failure);
	free(instance->status);
	free(instance);
}

void instance_enter(struct instance *instance, enum phase phase) {
	if (instance->probing || instance->record->phase == PHASE_DRAIN) {
		host_cancel(instance);
	}
	instance_edit(instance)->phase = (uint8_t)phase;
	instance->acted = instance->probing = false;
	instance->probe_us = instance->watchdog_at_us = 0;
	instance->probe_failures = 0;
}

bool instance_act(struct instance *instance) {
	bool first = !instance->acted;
	instance->acted = true;
	return first;
}

[[gnu::format(printf, 2, 0)]] static void send_event(struct event *event, const char *format,
                                                     va_list args) {
	const struct instance *instance = event->instance;
	const struct slot *slot = event->slot;
	struct error reason;
	vsnprintf(reason.text, sizeof(reason.text), format, args);
	event->state = instance != nullptr ? instance_state(instance) : slot_state(slot);
	for (unsigned position = 0; instance != nullptr && position < 2; position++) {
		const struct instance *sibling = slot->instances[position];
		if (sibling != nullptr && sibling != instance) {
			bool newer = instance->record->generation > sibling->record->generation;
			/* An old instance may have been restarted beside its canary. */
			newer = instance->record->candidate ||
			        (newer && !sibling->record->candidate);
			event->role = newer ? "new" : "old";
		}
	}
	event->reason = reason.text;
	host_event(event);
	event->reason = nullptr;
}

void report(struct slot *slot, const struct instance *instance, enum weight weight,
            const char *format, ...) {
	va_list args;
	va_start(args, format);
	send_event(&(struct event){.slot = slot, .instance = instance, .weight = weight}, format,
	           args);
	va_end(args);
}

void report_event(struct event event, const char *format, ...) {
	va_list args;
	va_start(args, format);
	send_event(&event, format, args);
	va_end(args);
}
