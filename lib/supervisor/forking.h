/* Finds the main process of a `type = forking` service, once the command that made it has exited.
 */
#ifndef SUPERVISOR_FORKING_H
#define SUPERVISOR_FORKING_H

#include <ev.h>

#include "supervisor/state.h"

struct run;

struct forking {
	ev_timer search;
	usec_t pause_us;
	usec_t guessed_us; /* when the main process was picked with no pid file to go by */
};

void forking_search(struct run *run);
/* Whether the search goes on, so that this exit is not the service's. */
bool forking_exit_is_handover(struct run *run, enum role role, int wait_status);

#endif
