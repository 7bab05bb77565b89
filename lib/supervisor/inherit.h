/* The descriptors that the supervisor was started with: some are wanted, and the rest must not
 * spread. */
#ifndef SUPERVISOR_INHERIT_H
#define SUPERVISOR_INHERIT_H

#include "base/error.h"

struct supervisor;

/* Sorts out the descriptors that we were started with. */
void inherit_descriptors(struct supervisor *supervisor);
[[nodiscard]] int inherit_sockets(struct supervisor *supervisor, struct error *error);

#endif
