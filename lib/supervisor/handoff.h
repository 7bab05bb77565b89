/* Offers an instance its sockets and $PORT, and finds out which of them it takes. */
#ifndef SUPERVISOR_HANDOFF_H
#define SUPERVISOR_HANDOFF_H

#include "config/service.h"
#include "state/listen.h"

struct run;

/* Before the launch, once its listeners are open. */
[[nodiscard]] int handoff_prepare(struct run *run, struct error *error);
/* Fills `fds` with the sockets to pass, and returns how many. They stay ours. */
size_t handoff_fds(const struct run *run, int fds[SERVICE_LISTEN_MAX]);
/* For a run that is taken over, once its processes are watched. */
void handoff_recover(struct run *run);
/* Its main process has exited, and the core is about to be told. */
void handoff_exited(struct run *run);
/* Stops looking for where it listens. */
void handoff_stop(struct run *run);

enum way handoff_way(const struct run *run);
/* As holder_list, for all of its processes. */
bool handoff_list_sockets(struct run *run, struct buf *inodes);
/* For a probe's `accepted_by_it`. */
bool handoff_accepted_by(struct run *run, uint32_t inode);

static inline bool way_is_relayed(enum way way) {
	return way >= WAY_NAMESPACE;
}

static inline bool way_is_to_port(enum way way) {
	return way >= WAY_PORT;
}

#endif
