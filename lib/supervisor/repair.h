/*
 * Keeps the supervisor reachable. It makes a deleted control socket or state folder again, and
 * keeps trying to open the socket and the HTTP endpoint where a takeover had to go on without.
 */
#ifndef SUPERVISOR_REPAIR_H
#define SUPERVISOR_REPAIR_H

#include <ev.h>

#include "base/error.h"

struct supervisor;

struct repair {
	ev_io lock_socket; /* its descriptor is -1 if there is none */
	ev_timer timer;
	int watched; /* the socket's folder, or -1 */
	bool failing;
};

/* Before the keeper starts. */
void repair_begin(struct supervisor *supervisor);
void repair_end(struct supervisor *supervisor);
/* Once there is a config: opens what is not open yet. If that fails, it is tried again later. */
[[nodiscard]] int repair_open(struct supervisor *supervisor, struct error *error);
/* Also for SIGIO, which says that something has been deleted beside the socket. */
void repair_soon(struct supervisor *supervisor);
void repair_now(struct supervisor *supervisor);

#endif
