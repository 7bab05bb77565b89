/* What an instance's processes use, for `status --usage` and /metrics. The supervisor measures it.
 */
#ifndef CONTROL_USAGE_H
#define CONTROL_USAGE_H

#include "core/core.h"
#include "os/usage.h"

/* It reads /proc, so it is only for those who ask. False if there is nothing to measure. */
[[nodiscard]] bool host_usage(const struct instance *instance, struct usage *usage);

#endif
