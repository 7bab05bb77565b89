/* The descriptors that we were started with. Only a wrapped command gets those we do not use. */
#ifndef SUPERVISOR_INHERIT_H
#define SUPERVISOR_INHERIT_H

#include "base/error.h"

struct supervisor;

/* Sorts out the descriptors that we were started with. */
void inherit_descriptors(struct supervisor *supervisor);
[[nodiscard]] int inherit_sockets(struct supervisor *supervisor, struct error *error);

#endif
