/* Finds the main process of a `type = forking` service, and any successor that it forks. */
#ifndef SUPERVISOR_FORKING_H
#define SUPERVISOR_FORKING_H

#include <ev.h>

#include "supervisor/state.h"

struct run;

struct forking {
	ev_timer search;
	usec_t pause_us;
	usec_t guessed_us; /* when the main process was picked with no pid file to go by */
	/* While a successor is looked for: until when, and how the main process ended. */
	usec_t until_us;
	int wait_status;
};

void forking_search(struct run *run);
/* Whether the search goes on, so that this exit is not the service's. */
bool forking_exit_is_handover(struct run *run, enum role role, int wait_status);

#endif
