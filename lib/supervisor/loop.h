/* The main loop: let the core act, let the world answer, and sleep until something happens. */
#ifndef SUPERVISOR_LOOP_H
#define SUPERVISOR_LOOP_H

#include "base/error.h"

struct supervisor;

/* How long the last lines wait for a console that takes nothing, once everything has stopped. */
constexpr usec_t FLUSH_WAIT_US = 5 * USEC_PER_SEC;

[[nodiscard]] int loop_begin(struct supervisor *supervisor, struct error *error);
/* Until a shutdown has ended. */
void loop_run(struct supervisor *supervisor);
void loop_flush(struct supervisor *supervisor);

#endif
