/* One attempt of a `ready` or `health` probe. */
#ifndef SUPERVISOR_CHECKS_H
#define SUPERVISOR_CHECKS_H

#include "supervisor/helper.h"

struct run;

struct checks {
	struct probe *probe;
	struct drain *drain;
};

void checks_stop(struct run *run);
void probe_ended(void *data, enum helper_outcome outcome, const char *why);

#endif
