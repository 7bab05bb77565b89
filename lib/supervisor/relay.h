/* Keeps a relay in front of each instance whose way has one, and tells it what to do. */
#ifndef SUPERVISOR_RELAY_H
#define SUPERVISOR_RELAY_H

#include <ev.h>
#include <sys/types.h>

#include "config/service.h"
#include "supervisor/helper.h"

struct run;
struct service;

struct relay {
	struct relay_shared *memory; /* nullptr until it starts, and for a relay of version 0.1.0 */
	ev_timer retry;
	usec_t started_us;
	bool draining, failing;
};

/* Whom a relay becomes. -1: it stays as we are. */
struct relay_account {
	uid_t uid;
	gid_t gid;
};

[[nodiscard]] int relay_account_of(const struct service_config *config,
                                   struct relay_account *account, struct error *error);
/* Starts it if it is due, and makes it agree with the instance's listen state. */
void relay_update(struct run *run);
void relay_drain(struct run *run);
/* Has every keep-alive client of the service reconnect once, which spreads them evenly. */
void relay_rebalance(const struct service *service);
/* Leaves it to finish with its clients outside the instance, which can then be replaced. */
void relay_detach(struct run *run);
void relay_recover(struct run *run);
/* Frees our side, and leaves the relay and saved state as they are. */
void relay_finish(struct run *run);
void relay_ended(void *data, enum helper_outcome outcome, const char *why);

#endif
