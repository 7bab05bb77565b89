/* Finds an instance's processes, orphans included, and measures them. */
#ifndef SUPERVISOR_USAGE_H
#define SUPERVISOR_USAGE_H

#include "control/usage.h"

/* As host_usage. Up to `exact_above_bytes`, pages that the processes share may count several times.
 */
[[nodiscard]] bool instance_usage(const struct instance *instance, uint64_t exact_above_bytes,
                                  struct usage *usage);

#endif
