/* One attempt of a `ready` or `health` probe. */
#ifndef SUPERVISOR_CHECKS_H
#define SUPERVISOR_CHECKS_H

#include "os/children.h"

struct run;

struct checks {
	struct probe *probe;
	struct drain *drain;
};

void checks_stop(struct run *run);
void probe_exited(struct child *child, int wait_status);

#endif
