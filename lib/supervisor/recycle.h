/* Replaces the instances that pass their recycle_memory or recycle_age. */
#ifndef SUPERVISOR_RECYCLE_H
#define SUPERVISOR_RECYCLE_H

#include "core/core.h"

/* The slot's instances may have changed. It costs nothing without those keys. */
void recycle_watch(struct slot *slot);
/* For when a config has been applied. */
void recycle_watch_all(struct core *core);

#endif
