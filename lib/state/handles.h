/* How records name a process and a descriptor. Other records embed these, so they cannot grow. */
#ifndef STATE_HANDLES_H
#define STATE_HANDLES_H

#include "state/format.h"

/*
 * The start time, in clock ticks since boot, lies between the two bounds:
 * reading the clock on both sides of a spawn is far cheaper than asking /proc afterwards.
 */
struct process_id {
	int32_t pid;
	uint32_t born_from, born_to; /* born_to is 0 until the child has run */
};

FIELD_AT(process_id, born_from, 4);
FIELD_AT(process_id, born_to, 8);
static_assert(sizeof(struct process_id) == 12);

/* A descriptor that outlives the supervisor; see os/fdstore.h. Zeroed: there is none. */
struct stored_fd {
	alignas(8) int32_t fd;
	uint32_t inode; /* tells a number that was reused from the one that is meant */
};

FIELD_AT(stored_fd, inode, 4);
static_assert(sizeof(struct stored_fd) == 8);

#endif
