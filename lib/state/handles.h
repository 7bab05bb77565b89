/* How records name a process and a descriptor. Other records embed these, so they cannot grow. */
#ifndef STATE_HANDLES_H
#define STATE_HANDLES_H

#include "os/process.h"
#include "state/format.h"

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
