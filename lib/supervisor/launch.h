/* Starts an instance's main process with its listeners, its log and its readiness channel. */
#ifndef SUPERVISOR_LAUNCH_H
#define SUPERVISOR_LAUNCH_H

#include "core/core.h"
#include "log/log.h"

struct capture_spec capture_spec_of(const struct instance *instance);

#endif
