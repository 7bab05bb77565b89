/* Connections from the supervisor that reach one chosen listener, whatever its state. */
#ifndef NET_ROUTE_H
#define NET_ROUTE_H

#include "net/registry.h"

/* A zeroed route is not in use. */
struct route {
	struct list link; /* in the listener's routes, for as long as it is steered */
	struct listener *listener;
	struct address source, target;
};

/* The instance's listener that a connection to `address` is meant for, or nullptr. */
struct listener *route_find(const struct listeners *listeners, uint32_t instance_id,
                            const struct address *address);
/* Starts connecting. Returns the non-blocking socket, or a negative errno. */
int route_connect(struct route *route, struct listeners *listeners, struct listener *listener);
/* Call it before closing the socket: after that, a client may get the same port. */
void route_finish(struct route *route, struct listeners *listeners);

/* An address that leads to a TCP listener's group. */
struct address route_target(const struct listeners *listeners, const struct listener *listener);
/* A socket bound to a free port on `target`'s own host, or a negative errno. */
int route_socket(const struct address *target, struct address *source);

#endif
