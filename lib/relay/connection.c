/* A connection's life: accepting it, choosing what to wait for, and freeing it. */
#include "relay/connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "os/loop.h"
#include "relay/flow.h"

constexpr int SHORTAGE_MAX_ROUNDS = 100;
constexpr int LINGER_MAX_ROUNDS = 30;

static void destroy(struct connection *connection) {
	struct connections *shared = connection->shared;
	/* In a tunnel, an end of file would tell the backend that the client had said it all. */
	if (connection->exchange.tunnel && side_open(&connection->backend)) {
		side_abort(&connection->backend);
	}
	flow_close_backend(connection);
	side_close(&connection->client, shared->loop);
	queue_release(&connection->client.out);
	queue_release(&connection->early);
	exchange_finish(&connection->exchange);
	ev_timer_stop(shared->loop, &connection->timeout.timer);
	list_remove(&connection->link);
	free(connection);
	shared->count--;
	shared->one_closed(shared);
}

static enum wait choose_wait(const struct connection *connection) {
	const struct exchange *exchange = &connection->exchange;
	const struct side *backend = &connection->backend;
	if (connection->lingering) {
		return connection->shared->stopping ? WAIT_LAST_LINGER : WAIT_LINGER;
	}
	if (connection->needs_backend) {
		return WAIT_SHORTAGE;
	}
	if (!exchange_begun(exchange)) {
		return side_open(backend)        ? WAIT_REUSE
		       : exchange_idle(exchange) ? WAIT_CLIENT
		                                 : WAIT_HEAD;
	}
	if (exchange->tunnel) {
		return backend->ended ? WAIT_CLIENT : WAIT_NOTHING;
	}
	if (!side_open(backend) || queue_size(&connection->client.out) > 0) {
		return WAIT_CLIENT;
	}
	bool all_sent = queue_size(&backend->out) == 0 && !backend->shut;
	return connection->client.ended && all_sent ? WAIT_HALF_CLOSED : WAIT_NOTHING;
}

/* Between a request and its response both sides stay watched for input, so epoll is left alone. */
static void watch(struct connection *connection) {
	struct ev_loop *loop = connection->shared->loop;
	struct side *client = &connection->client;
	struct side *backend = &connection->backend;
	bool client_full = queue_size(&client->out) > 0;
	bool backend_full = queue_size(&backend->out) > 0;
	bool read_client = !client->ended && !backend_full && queue_size(&connection->early) == 0;
	bool read_backend = !backend->ended && !client_full && !connection->dial.pending;
	bool write_backend = (backend_full && !backend->shut) || connection->dial.pending;
	side_watch(client, loop, (read_client ? EV_READ : 0) | (client_full ? EV_WRITE : 0));
	side_watch(backend, loop, (read_backend ? EV_READ : 0) | (write_backend ? EV_WRITE : 0));
	timeout_set(&connection->timeout, loop, choose_wait(connection));
}

static void advance(struct connection *connection) {
	if (flow_advance(connection)) {
		watch(connection);
	} else {
		destroy(connection);
	}
}

static void on_client(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	struct connection *connection = CONTAINER_OF(io, struct connection, client.io);
	timeout_note_progress(&connection->timeout);
	if (events & EV_READ) {
		flow_read_client(connection);
	}
	advance(connection);
}

static void on_backend(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	struct connection *connection = CONTAINER_OF(io, struct connection, backend.io);
	timeout_note_progress(&connection->timeout);
	if (connection->dial.pending) {
		flow_dial(connection);
	} else if (events & EV_READ) {
		flow_read_backend(connection);
	}
	advance(connection);
}

static bool should_linger_on(struct connection *connection) {
	bool heard = connection->heard_while_lingering;
	connection->heard_while_lingering = false;
	return connection->timeout.rounds < LINGER_MAX_ROUNDS &&
	       (heard || side_undelivered_bytes(&connection->client) > 0);
}

/* Returns false if the connection is over. */
static bool run_out_of_patience(struct connection *connection, enum wait wait) {
	switch (wait) {
	case WAIT_NOTHING:
		break;
	case WAIT_SHORTAGE:
		if (connection->timeout.rounds < SHORTAGE_MAX_ROUNDS) {
			flow_dial(connection);
		} else {
			flow_fail(connection, HTTP_STATUS_SERVICE_UNAVAILABLE);
		}
		break;
	case WAIT_REUSE:
		flow_close_backend(connection);
		break;
	case WAIT_HEAD:
		flow_fail(connection, HTTP_STATUS_REQUEST_TIMEOUT);
		break;
	case WAIT_HALF_CLOSED:
		/* Many servers drop a request at this, so they get time to answer it first. */
		connection->may_resend = false;
		side_shut(&connection->backend);
		break;
	case WAIT_CLIENT:
		return false;
	case WAIT_LINGER:
	case WAIT_LAST_LINGER:
		return should_linger_on(connection);
	}
	return true;
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	struct connection *connection = CONTAINER_OF(timer, struct connection, timeout.timer);
	if (run_out_of_patience(connection, timeout_check(&connection->timeout, loop))) {
		advance(connection);
	} else {
		destroy(connection);
	}
}

static int accept_client(struct connection *connection, int listener) {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} peer = {0};
	socklen_t size = sizeof(peer);
	int fd = accept4(listener, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		return -errno;
	}
	side_attach(&connection->client, fd);

	char *text = connection->address;
	if (peer.any.sa_family == AF_INET) {
		inet_ntop(AF_INET, &peer.v4.sin_addr, text, INET6_ADDRSTRLEN);
	} else if (peer.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr)) {
		inet_ntop(AF_INET, &peer.v6.sin6_addr.s6_addr32[3], text, INET6_ADDRSTRLEN);
	} else if (peer.any.sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &peer.v6.sin6_addr, text, INET6_ADDRSTRLEN);
	}
	return 0;
}

/* The backend comes first: if it has just died, the client stays queued for its replacement. */
static int open_http(struct connection *connection, int listener) {
	struct connections *shared = connection->shared;
	exchange_init(&connection->exchange, connection->address);
	bool known_down = shared->backend.down;
	int result = backend_dial(&shared->backend, &connection->dial, &connection->backend,
	                          shared->loop);
	if (result < 0 && !(result == -ECONNREFUSED && known_down)) {
		return result == -EAGAIN ? -ENOBUFS : result;
	}
	result = accept_client(connection, listener);
	if (result == 0) {
		flow_read_client(connection);
	}
	return result;
}

/* The client comes first: to an unknown protocol, a connection with no client may be a fault. */
static int open_tcp(struct connection *connection, int listener) {
	exchange_init_tunnel(&connection->exchange);
	int result = accept_client(connection, listener);
	if (result == 0) {
		flow_dial(connection);
	}
	return result;
}

int connection_accept(struct connections *shared, int listener) {
	struct connection *connection = calloc(1, sizeof(*connection));
	if (connection == nullptr) {
		return -ENOMEM;
	}
	connection->shared = shared;
	ev_io_init(&connection->client.io, on_client, -1, 0);
	ev_io_init(&connection->backend.io, on_backend, -1, 0);
	ev_init(&connection->timeout.timer, on_timer);
	/* Input that is already there goes before a timeout. */
	ev_set_priority(&connection->timeout.timer, EV_MINPRI);
	list_append(&shared->all, &connection->link);
	shared->count++;

	int result =
		shared->http ? open_http(connection, listener) : open_tcp(connection, listener);
	if (result < 0) {
		destroy(connection);
	} else {
		advance(connection);
	}
	return result;
}

void connection_stop(struct connection *connection) {
	/* A request that has arrived gets an answer, if only a 502. */
	if (!exchange_begun(&connection->exchange) && !connection->client.ended) {
		flow_read_client(connection);
	}
	if (connection->dial.pending || connection->needs_backend) {
		flow_dial(connection);
	}
	if (!connection->lingering && exchange_idle(&connection->exchange) &&
	    side_undelivered_bytes(&connection->client) == 0) {
		destroy(connection);
	} else {
		advance(connection);
	}
}
