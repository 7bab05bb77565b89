/* Offers an instance its sockets and $PORT, and finds out which of them it takes. */
#ifndef SUPERVISOR_HANDOFF_H
#define SUPERVISOR_HANDOFF_H

#include "config/service.h"

struct run;

/* Before the launch, once its listeners are open. */
[[nodiscard]] int handoff_prepare(struct run *run, struct error *error);
/* Fills `fds` with the sockets to pass, and returns how many. They stay ours. */
size_t handoff_fds(const struct run *run, int fds[SERVICE_LISTEN_MAX]);
/* For a run that is taken over, once its processes are watched. */
void handoff_recover(struct run *run);
/* Its main process has exited, and the core is about to be told. */
void handoff_exited(struct run *run);

#endif
