/* Gives each of the core's slots a row of saved state. */
#ifndef SUPERVISOR_ROWS_H
#define SUPERVISOR_ROWS_H

#include "core/core.h"

struct supervisor;

static inline uint32_t instance_id_at(const struct slot *slot, unsigned position) {
	return slot->host_row * 2 + position;
}

static inline uint32_t instance_id_of(const struct instance *instance) {
	return instance_id_at(instance->slot,
	                      instance->record != instance->slot->record->instances);
}

[[nodiscard]] int rows_reserve(struct supervisor *supervisor, size_t count, struct error *error);
/* nullptr if there is none. */
struct instance *instance_at(const struct supervisor *supervisor, uint32_t instance_id);

#endif
