/* Keeps a relay in front of each instance that has `handoff = http` or `tcp`. */
#ifndef SUPERVISOR_RELAY_H
#define SUPERVISOR_RELAY_H

#include <ev.h>

#include "base/error.h"
#include "supervisor/helper.h"

struct run;

struct relay {
	ev_timer retry;
	usec_t started_us;
	bool draining, failing;
};

[[nodiscard]] int relay_prepare(struct run *run, struct error *error);
void relay_ensure(struct run *run);
void relay_drain(struct run *run);
void relay_ended(void *data, enum helper_outcome outcome, const char *why);

#endif
