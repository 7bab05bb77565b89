/* Opens saved state: locks it, decides whose it is, and gets the keeper's descriptors back. */
#ifndef SUPERVISOR_STATE_H
#define SUPERVISOR_STATE_H

#include "os/table.h"
#include "state/supervisor.h"

struct saved {
	char *path;
	int folder, lock; /* negative where nothing is saved */
	int predecessor;  /* a connection to the last supervisor's keeper, or -1 */
	struct table head_table, rows;
	struct saved_head *head;
	bool fresh;   /* begun by us, with nothing in it */
	bool resumed; /* a dead supervisor's, or our own from before an exec */
};

#define SAVED_NONE ((struct saved){.folder = -1, .lock = -1, .predecessor = -1})

struct saved_spec {
	const char *socket; /* nullptr: the state is plain memory */
	/* As in struct saved_head, and as version 1 would have it. nullptr accepts any state. */
	const char *source, *version1_source;
	bool create; /* otherwise -ENOENT if there is nothing to take over */
	int lock;    /* if it came through an exec, with all stored descriptors; else -1 */
};

/* State from another epoch counts as none. -EBUSY: a supervisor is running. */
[[nodiscard]] int saved_open(struct saved *saved, const struct saved_spec *spec,
                             struct error *error);
/* Opens only the folder, without a lock, and reads the head. A supervisor may be running. */
[[nodiscard]] int saved_peek(struct saved *saved, const char *socket, struct saved_head *head,
                             struct error *error);
/* An exit is not enough: after an exec, the keeper of version 1 may hold a copy of the lock. */
void saved_unlock(struct saved *saved);
void saved_close(struct saved *saved);
/* Nothing is left to take over. */
void saved_remove(struct saved *saved);
/* Adds to an error what the user can do about state that cannot be used. */
[[nodiscard]] int saved_unusable(const struct saved *saved, int result, struct error *error);

/* Whether the folder and its tables are still where a takeover would look. */
bool saved_is_in_place(const struct saved *saved);
/* Puts them beside `socket`. The folder keeps its descriptor's number. */
[[nodiscard]] int saved_move(struct saved *saved, const char *socket, struct error *error);

struct saved_row *saved_row(const struct saved *saved, size_t index);
/* A pidfd for some process on record that is alive; -ESRCH if none is. It allocates nothing. */
int saved_open_survivor(struct saved *saved);
bool saved_has_survivor(struct saved *saved);

#endif
