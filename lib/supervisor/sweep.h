/*
 * Reaches every process of an instance that is stopping, and sees when none is left. One look at
 * our orphans serves all such instances. Those taken over from a dead supervisor leave their
 * orphans to init, so for them it is a look at every process.
 */
#ifndef SUPERVISOR_SWEEP_H
#define SUPERVISOR_SWEEP_H

#include <ev.h>

#include "base/list.h"

struct run;
struct supervisor;

struct sweep {
	struct list runs;
	bool due;
	ev_timer retry;
	usec_t pause_us;
};

void sweep_init(struct supervisor *supervisor);
void sweep_forget(struct run *run);
/* Returns whether the core has heard anything new. */
bool sweep_turn(struct supervisor *supervisor);
/* At the end: removes orphans that no service could be blamed for. */
void sweep_strays(struct supervisor *supervisor);

#endif
