/* What is done with a config once it exists. Nothing here makes a system call. */
#include "config/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

void config_destroy(struct config *config) {
	if (config == nullptr) {
		return;
	}
	for (size_t i = 0; i < config->service_count; i++) {
		service_config_unref(config->services[i]);
	}
	free(config->services);
	free(config->start_order);
	free(config->name_slots);
	free(config->path);
	free(config->socket);
	free(config->socket_group);
	free(config->http);
	free(config);
}

/* The slot that holds `name`, or the empty one where it belongs. */
static uint32_t *find_slot(const struct config *config, const char *name) {
	for (size_t at = hash_text(name);; at++) {
		uint32_t *slot = &config->name_slots[at % config->name_slot_count];
		if (*slot == 0 || strcmp(config->services[*slot - 1]->name, name) == 0) {
			return slot;
		}
	}
}

int config_index(struct config *config) {
	config->name_slot_count = config->service_count * 2 + 1;
	config->name_slots = calloc(config->name_slot_count, sizeof(*config->name_slots));
	if (config->name_slots == nullptr) {
		return -ENOMEM;
	}
	for (size_t i = config->service_count; i > 0; i--) {
		*find_slot(config, config->services[i - 1]->name) = (uint32_t)i;
	}
	return 0;
}

ptrdiff_t config_find(const struct config *config, const char *name) {
	if (config->name_slots != nullptr) {
		return (ptrdiff_t)*find_slot(config, name) - 1;
	}
	for (size_t i = 0; i < config->service_count; i++) {
		if (strcmp(config->services[i]->name, name) == 0) {
			return (ptrdiff_t)i;
		}
	}
	return -1;
}

/* Raises `*longest` to the longest of `times` among the named services. */
static void take_longest(const struct config *config, const char *const *names, const usec_t *times,
                         usec_t *longest) {
	for (; *names != nullptr; names++) {
		ptrdiff_t index = config_find(config, *names);
		if (index >= 0 && times[index] > *longest) {
			*longest = times[index];
		}
	}
}

/* Raises each named service's entry in `times` to `time`. */
static void raise_to(const struct config *config, const char *const *names, usec_t *times,
                     usec_t time) {
	for (; *names != nullptr; names++) {
		ptrdiff_t index = config_find(config, *names);
		if (index >= 0 && times[index] < time) {
			times[index] = time;
		}
	}
}

int config_stop_chains(const struct config *config, const usec_t *stop_us, usec_t *chain_us) {
	/* How long each service waits for its turn. */
	usec_t *wait_us = calloc(config->service_count + 1, sizeof(*wait_us));
	if (wait_us == nullptr) {
		return -ENOMEM;
	}
	/* First the time from a service's turn to the end of all that must stop after it. */
	for (size_t i = 0; i < config->service_count; i++) {
		size_t index = config->start_order[i];
		usec_t rest_us = 0;
		take_longest(config, config->services[index]->needs, chain_us, &rest_us);
		take_longest(config, config->services[index]->after, chain_us, &rest_us);
		chain_us[index] = stop_us[index] + rest_us;
	}
	for (size_t i = config->service_count; i > 0; i--) {
		size_t index = config->start_order[i - 1];
		usec_t end_us = wait_us[index] + stop_us[index];
		raise_to(config, config->services[index]->needs, wait_us, end_us);
		raise_to(config, config->services[index]->after, wait_us, end_us);
		chain_us[index] += wait_us[index];
	}
	free(wait_us);
	return 0;
}
