/* Passes the core's word on who takes connections to the listeners, and their counts back. */
#ifndef SUPERVISOR_LISTEN_H
#define SUPERVISOR_LISTEN_H

#include "core/core.h"

struct supervisor;

[[nodiscard]] int listen_open(struct slot *slot, unsigned position, struct error *error);

/* Listeners that were lost with the keeper end with their instance, and cannot be inherited. */
void listen_drop_lost(struct supervisor *supervisor, uint32_t instance_id);

void listen_release(struct instance *instance);

#endif
