/* Signals every process of an instance that is stopping, and sees when none is left. */
#ifndef SUPERVISOR_SWEEP_H
#define SUPERVISOR_SWEEP_H

#include <ev.h>

#include "base/list.h"
#include "supervisor/members.h"

struct run;
struct supervisor;

struct sweep {
	struct list runs;
	bool due;
	bool gets_orphans; /* false under an emulator that has no subreapers */
	ev_timer retry;
	usec_t pause_us;
	struct member_search search;
	struct buf inherited; /* the pids of the children that we were started with */
};

/* Makes us the parent of our descendants' orphans. */
void sweep_init(struct supervisor *supervisor);
void sweep_forget(struct run *run);
/* Returns whether the core has heard anything new. */
bool sweep_turn(struct supervisor *supervisor);
/* At the end: removes orphans that no service could be blamed for. */
void sweep_strays(struct supervisor *supervisor);

#endif
