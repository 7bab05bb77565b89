/* The core's state in Prometheus's text format. */
#ifndef CONTROL_METRICS_H
#define CONTROL_METRICS_H

#include "core/core.h"

void metrics_render(struct buf *text, const struct core *core);

#endif
