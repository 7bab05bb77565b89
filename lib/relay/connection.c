/* A connection's life: accepting it, choosing what to wait for, and freeing it. */
#include "relay/connection.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "config/cidr.h"
#include "net/inet.h"
#include "os/loop.h"
#include "relay/flow.h"

constexpr int SHORTAGE_MAX_ROUNDS = 100;
constexpr int LINGER_MAX_ROUNDS = 30;

static void destroy(struct connection *connection) {
	struct connections *shared = connection->shared;
	/* An end of file would tell either side that the other had said it all. */
	bool aborted =
		connection->broken || connection->client.reset || connection->exchange.tunnel;
	if (aborted && side_open(&connection->backend)) {
		side_reset_on_close(&connection->backend, true);
	}
	if (connection->broken) {
		side_reset_on_close(&connection->client, true);
	}
	flow_close_backend(connection);
	side_close(&connection->client, shared->loop);
	queue_release(&connection->client.out);
	queue_release(&connection->early);
	exchange_finish(&connection->exchange);
	observer_finish(&connection->observer);
	buf_finish(&connection->first_line);
	ev_timer_stop(shared->loop, &connection->timeout.timer);
	list_remove(&connection->link);
	free(connection);
	shared->memory->connections = (uint32_t)--shared->count;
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
		bool idle = exchange_idle(exchange) && connection->first_line.length == 0;
		return side_open(backend) ? WAIT_REUSE : idle ? WAIT_CLIENT : WAIT_HEAD;
	}
	if (exchange->tunnel) {
		return backend->ended || !side_open(backend) ? WAIT_CLIENT : WAIT_NOTHING;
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
static bool handle_timeout(struct connection *connection, enum wait wait) {
	switch (wait) {
	case WAIT_NOTHING:
		break;
	case WAIT_SHORTAGE:
		if (connection->timeout.rounds < SHORTAGE_MAX_ROUNDS) {
			flow_dial(connection);
		} else {
			flow_fail(connection, HTTP_STATUS_SERVICE_UNAVAILABLE,
			          "out of files, memory or ports");
		}
		break;
	case WAIT_REUSE:
		flow_close_backend(connection);
		break;
	case WAIT_HEAD:
		flow_fail(connection, HTTP_STATUS_REQUEST_TIMEOUT,
		          "its headers took over a minute");
		break;
	case WAIT_HALF_CLOSED:
		/* Many servers drop a request at this, so they get time to answer it first. */
		connection->may_resend = false;
		side_shut(&connection->backend);
		break;
	case WAIT_CLIENT:
		connection->broken |= queue_size(&connection->client.out) > 0;
		return false;
	case WAIT_LINGER:
	case WAIT_LAST_LINGER:
		return should_linger_on(connection);
	}
	return true;
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	struct connection *connection = CONTAINER_OF(timer, struct connection, timeout.timer);
	if (handle_timeout(connection, timeout_check(&connection->timeout, loop))) {
		advance(connection);
	} else {
		destroy(connection);
	}
}

static int accept_client(struct connection *connection, int listener) {
	struct sockaddr_storage name;
	int fd = accept4(listener, (struct sockaddr *)&name, &(socklen_t){sizeof(name)},
	                 SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		return -errno;
	}
	side_attach(&connection->client, fd);
	struct address *peer = &connection->dial.peer;
	*peer = inet_from((struct sockaddr *)&name);
	if (peer->length > 0) {
		struct in6_addr host = inet_host(peer);
		bool ipv4 = peer->any.sa_family == AF_INET;
		inet_ntop(peer->any.sa_family, ipv4 ? &host.s6_addr[12] : host.s6_addr,
		          connection->sender.address, sizeof(connection->sender.address));
	} else {
		/* A client on a Unix socket is as close as one on loopback. */
		*peer = inet_loopback(false, 0);
	}
	connection->outsider = !inet_is_loopback(peer);
	connection->sender.trusted =
		cidr_list_contains(&connection->shared->options->trusted, &peer->any);
	return 0;
}

/* If the server has just died, the client stays queued for its replacement. */
static int dial_before_accepting(struct connection *connection) {
	struct connections *shared = connection->shared;
	bool known_down = shared->backend.down;
	int result = backend_dial(&shared->backend, &connection->dial, &connection->backend,
	                          shared->loop);
	return result == -EAGAIN ? -ENOBUFS : result == -ECONNREFUSED && known_down ? 0 : result;
}

static int open_connection(struct connection *connection, const struct relay_listener *listener) {
	struct connections *shared = connection->shared;
	enum relay_mode mode = shared->options->mode;
	connection->sniffing = mode == RELAY_AUTO;
	if (shared->speaks_http) {
		exchange_init(&connection->exchange, &connection->sender);
	} else {
		exchange_init_tunnel(&connection->exchange);
	}
	/* The address to connect from may depend on who the client is. */
	bool backend_first = shared->speaks_http || (mode == RELAY_AUTO && listener->local);
	int result = backend_first ? dial_before_accepting(connection) : 0;
	if (result < 0 || (result = accept_client(connection, listener->io.fd)) < 0) {
		return result;
	}
	if (mode == RELAY_SOCKET) {
		connection->dial.origin = ORIGIN_CLIENT;
		observer_init(&connection->observer, shared->memory);
	} else {
		flow_set_origin(connection, connection->exchange.tunnel);
	}
	flow_read_client(connection);
	if (connection->exchange.tunnel && !side_open(&connection->backend) &&
	    !connection->needs_backend && !connection->client.reset) {
		flow_dial(connection);
	}
	return 0;
}

int connection_accept(struct connections *shared, const struct relay_listener *listener) {
	struct connection *connection = calloc(1, sizeof(*connection));
	if (connection == nullptr) {
		return -ENOMEM;
	}
	connection->shared = shared;
	connection->epoch = shared->memory->epoch;
	connection->dial.client = &connection->client;
	connection->dial.port = listener->port;
	ev_io_init(&connection->client.io, on_client, -1, 0);
	ev_io_init(&connection->backend.io, on_backend, -1, 0);
	ev_init(&connection->timeout.timer, on_timer);
	/* Input that is already there goes before a timeout. */
	ev_set_priority(&connection->timeout.timer, EV_MINPRI);
	list_append(&shared->all, &connection->link);
	shared->memory->connections = (uint32_t)++shared->count;

	/* The count comes first: a drain that has paused us and sees none must miss none. */
	int result = shared->memory->paused & listener->bit ? -EAGAIN
	                                                    : open_connection(connection, listener);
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
		return;
	}
	/* Should we be killed before all is delivered, the client must not take that for the end.
	 */
	if (!connection->lingering) {
		side_reset_on_close(&connection->client, true);
	}
	advance(connection);
}

void connection_abort(struct connection *connection) {
	connection->broken = !connection->lingering;
	destroy(connection);
}
