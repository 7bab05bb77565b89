/* The entries of `status --json`. */
#ifndef CONTROL_STATUS_JSON_H
#define CONTROL_STATUS_JSON_H

#include "core/core.h"

/* Adds one object. `instance` is nullptr for a slot that has none. */
void status_add_json(struct buf *json, const struct slot *slot, const struct instance *instance,
                     usec_t now_us, bool usage);

#endif
