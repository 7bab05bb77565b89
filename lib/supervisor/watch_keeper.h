/* Keeps one keeper in office for as long as the supervisor runs. */
#ifndef SUPERVISOR_WATCH_KEEPER_H
#define SUPERVISOR_WATCH_KEEPER_H

#include "base/error.h"

struct supervisor;

/* Gets the held descriptors back, and puts a keeper of our own in office. */
[[nodiscard]] int keeping_begin(struct supervisor *supervisor, struct error *error);
void keeping_end(struct supervisor *supervisor);

#endif
