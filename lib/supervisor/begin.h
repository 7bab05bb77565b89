/*
 * Start-up. A first start, a start after a crash and a reexec are all this one path. Once there are
 * services to take over, only state that cannot be read ends it.
 */
#ifndef SUPERVISOR_BEGIN_H
#define SUPERVISOR_BEGIN_H

#include "base/error.h"

struct supervisor;

/* -ENOENT without a config: there is nothing to take over. */
[[nodiscard]] int supervisor_begin(struct supervisor *supervisor, struct error *error);

#endif
