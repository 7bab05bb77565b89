/*
 * A client's connection, and the one to the backend that serves it. A side is read only when what
 * it last gave has been sent on, which bounds memory and passes back-pressure both ways.
 */
#ifndef RELAY_CONNECTION_H
#define RELAY_CONNECTION_H

#include "base/list.h"
#include "relay/backend.h"
#include "relay/exchange.h"
#include "relay/observer.h"
#include "relay/relay.h"
#include "relay/timeout.h"

/* What all connections share. */
struct connections {
	struct ev_loop *loop;
	const struct relay_options *options;
	struct relay_shared *memory;
	struct backend backend;
	struct list all;
	size_t count;
	bool speaks_http; /* the server on $PORT is known to */
	bool draining, stopping;
	void (*one_closed)(struct connections *connections);
};

struct relay_listener {
	ev_io io;     /* its fd is -1 once it is closed */
	uint32_t bit; /* in `paused` */
	uint16_t port;
	bool local; /* only this machine can reach it */
};

struct connection {
	struct connections *shared;
	struct list link;
	struct side client, backend;
	struct queue early; /* read from the client, and waiting for its turn */
	struct exchange exchange;
	struct observer observer; /* of a tunnel to a passed socket */
	struct dial dial;
	struct timeout timeout;
	struct sender sender;
	struct buf first_line; /* as far as it has come, while `sniffing` */
	size_t sent_ahead; /* how much of a request the backend got before it was known as one */
	uint64_t received_bytes;
	uint64_t owed_bytes; /* had arrived when the drain reached this connection; 0 before */
	uint32_t epoch;
	bool outsider;
	bool sniffing;
	bool may_resend; /* `backend.out` holds the request from its first byte */
	bool resent;     /* although a new connection to the backend may have taken it */
	bool backend_reused, needs_backend;
	bool counted; /* the exchange */
	bool broken;  /* the client is to get a reset */
	bool lingering, heard_while_lingering;
};

/* Takes one connection from the listener. Returns 0 or a negative errno. */
int connection_accept(struct connections *shared, const struct relay_listener *listener);
/* Call it when `stopping` has been set. It may free the connection. */
void connection_stop(struct connection *connection);
/* Resets both sides, and frees it. */
void connection_abort(struct connection *connection);

/* Whether an HTTP client should be asked to reconnect, so that it moves to another instance. */
static inline bool connection_should_leave(const struct connection *connection) {
	const struct connections *shared = connection->shared;
	return shared->draining || shared->memory->shedding ||
	       shared->memory->epoch != connection->epoch;
}

#endif
