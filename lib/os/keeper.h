/*
 * The keeper: a process that shares our descriptor table and sleeps. When we die it keeps the held
 * descriptors open, gives them to the next supervisor, and ends when the last service has.
 */
#ifndef OS_KEEPER_H
#define OS_KEEPER_H

#include <sys/types.h>

#include "base/error.h"

struct keeper_spec {
	/* In saved state: it names the one keeper in office, and any other resigns. */
	uint64_t *token;
	int state_folder;
	char **argv; /* overwritten in the keeper, so that it is not taken for the supervisor */
	/* In the keeper, which has no heap: a pidfd of some live process of a service; -ESRCH to
	 * end; else it asks again. */
	int (*open_survivor)(void *data);
	void *data;
};

/* Returns its pid. `*socket` must stay open, in our shared table, for as long as it lives. */
pid_t keeper_start(const struct keeper_spec *spec, int *socket, struct error *error);

/*
 * Takes the descriptors of the keeper in office, if there is one; see fdstore_inherit. It resigns
 * when
 * `*connection` is closed, if another has started by then.
 */
[[nodiscard]] int keeper_collect(uint64_t token, int *connection, struct error *error);

#endif
