/* Says why a server with `listen` gets no connections, and what to change. */
#ifndef SUPERVISOR_HINT_H
#define SUPERVISOR_HINT_H

#include "config/service.h"

struct run;

/* Starts zeroed. */
struct hint {
	usec_t looked_at_age_us;
	uint64_t last; /* a hash of the text */
};

/* Looks, now and then, at where a starting server listens. */
void hint_look(struct run *run, struct hint *hint, usec_t age_us);
/* For one that has exited before it was ready. `on_other_port`: its socket had a private port. */
void hint_exited(struct run *run, bool on_other_port);
/* Whether it has refused a socket with a private port, and tried to bind its `listen` itself. */
bool hint_needs_true_port(const struct service_config *config);

#endif
