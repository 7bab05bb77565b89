/* Connects to the service's port on loopback, in whichever address family it listens. */
#ifndef RELAY_BACKEND_H
#define RELAY_BACKEND_H

#include "relay/side.h"

struct backend {
	uint16_t port;
	bool ipv6; /* what worked last, and is tried first */
	bool down; /* the last attempt was refused */
	void (*went_down)(struct backend *backend);
};

struct dial {
	bool pending, ipv6, second_try;
};

/*
 * Gives `side` a socket, or goes on with a pending attempt once that socket is writable. Returns 0
 * if it is connected or pending, -EAGAIN if the system is short of something, or -ECONNREFUSED.
 */
int backend_dial(struct backend *backend, struct dial *dial, struct side *side,
                 struct ev_loop *loop);

#endif
