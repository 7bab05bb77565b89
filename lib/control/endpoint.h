/* The read-only HTTP endpoint: /ready, /ready/NAME, /live and /metrics. */
#ifndef CONTROL_ENDPOINT_H
#define CONTROL_ENDPOINT_H

#include <ev.h>

#include "core/core.h"

struct endpoint;

[[nodiscard]] int endpoint_create(struct endpoint **endpoint, struct ev_loop *loop,
                                  const struct core *core, const struct address *address,
                                  struct error *error);
void endpoint_destroy(struct endpoint *endpoint);

#endif
