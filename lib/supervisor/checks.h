/* One attempt of a `ready` or `health` probe. */
#ifndef SUPERVISOR_CHECKS_H
#define SUPERVISOR_CHECKS_H

#include "supervisor/helper.h"

struct run;

struct checks {
	struct probe *probe;
	struct drain *drain;
	struct search *search;
	bool awaits_way; /* a test connection is wanted, and the search is making one */
};

/* Frees all that the run has for probes, its drain and its relay. */
void checks_stop(struct run *run);
void checks_way_found(struct run *run);
void probe_ended(void *data, enum helper_outcome outcome, const char *why);

#endif
