/*
 * A client's connection, and the one to the backend that serves it. A side is read only when what
 * it last gave has been sent on, which bounds memory and passes back-pressure both ways.
 */
#ifndef RELAY_CONNECTION_H
#define RELAY_CONNECTION_H

#include <netinet/in.h>

#include "base/list.h"
#include "relay/backend.h"
#include "relay/exchange.h"
#include "relay/timeout.h"

/* What all connections share. */
struct connections {
	struct ev_loop *loop;
	struct backend backend;
	struct list all;
	size_t count;
	bool http, draining, stopping;
	void (*one_closed)(struct connections *connections);
};

struct connection {
	struct connections *shared;
	struct list link;
	struct side client, backend;
	struct queue early; /* read from the client, and waiting for its turn */
	struct exchange exchange;
	struct dial dial;
	struct timeout timeout;
	uint64_t received_bytes;
	uint64_t owed_bytes; /* had arrived when the drain reached this connection; 0 before */
	bool may_resend;     /* `backend.out` holds the request from its first byte */
	bool needs_backend;
	bool lingering, heard_while_lingering;
	char address[INET6_ADDRSTRLEN];
};

/* Takes one connection from the listener. Returns 0 or a negative errno. */
int connection_accept(struct connections *shared, int listener);
/* Call it when `stopping` has been set. It may free the connection. */
void connection_stop(struct connection *connection);

#endif
