/*
 * The keeper: a process that shares our descriptor table and sleeps. When we die it keeps the
 * stored descriptors open, gives them to the next supervisor, and ends when the last service has.
 */
#ifndef OS_KEEPER_H
#define OS_KEEPER_H

#include <sys/types.h>

#include "base/error.h"

struct keeper_spec {
	/* In saved state: it names the current keeper, and any other exits. */
	uint64_t *token;
	/* In saved state too: two descriptors that are not kept although they look stored, or 0. */
	const int32_t *not_kept;
	int state_folder;
	int lock_socket; /* where it answers as well, or -1; see lock_socket.h */
	char **argv;     /* overwritten in the keeper, so that it is not taken for the supervisor */
	/*
	 * Runs in the keeper, which has no heap. Returns a pidfd of some live process of a service,
	 * -ESRCH to end, or another negative errno to be asked again.
	 */
	int (*open_survivor)(void *data);
	void *data;
};

/* Returns its pid. `*socket` must stay open, in our shared table, for as long as it lives. */
pid_t keeper_start(const struct keeper_spec *spec, int *socket, struct error *error);

/* Returns a connection, or a negative errno: -ECONNREFUSED if there is no such keeper. */
int keeper_connect(uint64_t token);
/*
 * Takes its descriptors, as many as our limit has room for; see fdstore_inherit. -EBUSY: a running
 * supervisor has answered instead.
 */
[[nodiscard]] int keeper_collect(int connection);
/* Lets it exit, and closes the connection. If that is merely closed, the keeper stays. */
void keeper_release(int *connection);

#endif
