#include "relay/flow.h"

#include <errno.h>

#include "relay/proxy.h"
#include "relay/sniff.h"
#include "relay/splice.h"
#include "relay/tunnel.h"

/* How much of a request is kept, in case it has to be sent again. */
constexpr size_t RESEND_MAX_BYTES = 65536;

static void drop_backend_socket(struct connection *connection) {
	side_close(&connection->backend, connection->shared->loop);
	connection->needs_backend = connection->dial.pending = connection->backend_reused = false;
	connection->sent_ahead = 0;
}

void flow_close_backend(struct connection *connection) {
	drop_backend_socket(connection);
	queue_release(&connection->backend.out);
	connection->may_resend = false;
}

void flow_fail(struct connection *connection, llhttp_status_t status, const char *fault) {
	connection->broken |= connection->exchange.tunnel;
	connection->sniffing = false;
	exchange_fail(&connection->exchange, status, fault, queue_tail(&connection->client.out));
	proxy_note_outcome(connection);
	flow_close_backend(connection);
}

void flow_set_origin(struct connection *connection, bool must_be_distrusted) {
	enum origin origin =
		must_be_distrusted && connection->outsider ? ORIGIN_MACHINE : ORIGIN_LOOPBACK;
	if (origin != connection->dial.origin) {
		drop_backend_socket(connection);
		connection->dial.origin = origin;
	}
}

void flow_dial(struct connection *connection) {
	struct connections *shared = connection->shared;
	/* Once the server has gone, its port may be someone else's. */
	int result = shared->stopping && connection->dial.port != 0
	                     ? -ECONNREFUSED
	                     : backend_dial(&shared->backend, &connection->dial,
	                                    &connection->backend, shared->loop);
	/* How to tell the client depends on what it speaks, so that waits until it has. */
	bool too_early = !exchange_begun(&connection->exchange) ||
	                 (connection->sniffing && result != -EAGAIN);
	connection->needs_backend = result == -EAGAIN;
	if (result < 0 && too_early) {
		flow_close_backend(connection);
	} else if (result == -ENETUNREACH) {
		flow_fail(connection, HTTP_STATUS_BAD_GATEWAY,
		          "the server could only be reached from loopback, and would trust the "
		          "client; have it bind $PORT in both IPv4 and IPv6");
	} else if (result == -ECONNREFUSED) {
		flow_fail(connection, HTTP_STATUS_BAD_GATEWAY, "the server is not listening");
	}
}

static void begin_http(struct connection *connection, struct span input, size_t seen) {
	if (connection->exchange.tunnel) {
		/* The framer leaves out empty lines before a request. */
		size_t blank = 0;
		while (blank < seen && (input.bytes[blank] == '\r' || input.bytes[blank] == '\n')) {
			blank++;
		}
		exchange_init(&connection->exchange, &connection->sender);
		if (connection->sent_ahead < seen || queue_size(&connection->backend.out) > 0) {
			flow_close_backend(connection);
		} else {
			connection->sent_ahead -= blank;
		}
	}
	proxy_take_input(connection, input);
}

static void begin_tunnel(struct connection *connection, struct span input) {
	exchange_init_tunnel(&connection->exchange);
	flow_set_origin(connection, true);
	if (!side_open(&connection->backend)) {
		flow_close_backend(connection);
	}
	span_skip(&input, connection->sent_ahead);
	buf_add(queue_tail(&connection->backend.out), input.bytes, input.size);
	connection->sent_ahead += input.size;
	if (!side_open(&connection->backend)) {
		flow_dial(connection);
	}
}

/*
 * An unknown protocol may wait for an answer before its first line ends. So unless the server is
 * known to speak HTTP, what has come of that line is passed on while the rest is awaited.
 */
static void sniff_client(struct connection *connection) {
	struct buf *line = &connection->first_line;
	size_t seen = line->length;
	struct span input = side_read(&connection->client);
	enum protocol protocol = seen == 0 ? sniff(input, 0) : PROTOCOL_UNKNOWN;
	if (protocol == PROTOCOL_UNKNOWN && input.size > 0) {
		buf_add(line, input.bytes, input.size);
		input = (struct span){line->data, line->length};
		protocol = sniff(input, seen);
		connection->broken |= line->failed;
	}
	connection->sniffing = protocol == PROTOCOL_UNKNOWN;
	if (protocol == PROTOCOL_HTTP) {
		begin_http(connection, input, seen);
	} else if (protocol == PROTOCOL_OTHER || (connection->exchange.tunnel && input.size > 0)) {
		begin_tunnel(connection, input);
	}
	if (!connection->sniffing) {
		buf_finish(line);
	}
}

void flow_read_client(struct connection *connection) {
	if (connection->lingering) {
		connection->heard_while_lingering |= side_read(&connection->client).size > 0;
	} else if (connection->sniffing) {
		sniff_client(connection);
	} else if (connection->exchange.tunnel) {
		tunnel_read_client(connection);
	} else {
		proxy_read_client(connection);
	}
}

void flow_read_backend(struct connection *connection) {
	if (connection->exchange.tunnel) {
		tunnel_read_backend(connection);
	} else {
		proxy_read_backend(connection);
	}
}

bool flow_splice_request(struct connection *connection, uint64_t limit, size_t *taken) {
	return limit >= SPLICE_MIN_BYTES && !connection->may_resend && !connection->dial.pending &&
	       queue_size(&connection->early) + queue_size(&connection->backend.out) == 0 &&
	       splice_between(&connection->client, &connection->backend, limit, taken);
}

bool flow_splice_response(struct connection *connection, uint64_t limit, size_t *taken) {
	return limit >= SPLICE_MIN_BYTES && queue_size(&connection->client.out) == 0 &&
	       splice_between(&connection->backend, &connection->client, limit, taken);
}

static void flush_backend(struct connection *connection) {
	struct side *backend = &connection->backend;
	connection->broken |= backend->out.buf.failed;
	if (connection->needs_backend || connection->dial.pending || backend->out.buf.failed) {
		return;
	}
	if (side_open(backend)) {
		side_flush(backend, false);
	}
	connection->may_resend &= backend->out.buf.length <= RESEND_MAX_BYTES;
	/* A backend that has stopped reading may still have answered, so that is no failure. */
	if (!connection->may_resend &&
	    (queue_size(&backend->out) == 0 || backend->shut || !side_open(backend))) {
		queue_release(&backend->out);
	}
}

static bool flush_client(struct connection *connection) {
	struct side *client = &connection->client;
	if (client->out.buf.failed || connection->early.buf.failed) {
		connection->broken = true;
		return false;
	}
	if (queue_size(&client->out) > 0) {
		side_flush(client, proxy_is_ending(connection));
		if (client->shut) {
			return false;
		}
	}
	queue_release_if_empty(&client->out);
	return !client->reset;
}

/* Closing while the client still sends would reset the connection, and lose the response. */
void flow_linger(struct connection *connection) {
	flow_close_backend(connection);
	queue_release(&connection->early);
	exchange_finish(&connection->exchange);
	if (connection->shared->stopping) {
		side_reset_on_close(&connection->client, false);
	}
	if (!connection->client.ended) {
		side_shut(&connection->client);
	}
	connection->lingering = true;
}

bool flow_client_has_finished(const struct connection *connection) {
	return connection->client.ended && queue_size(&connection->early) == 0 &&
	       queue_size(&connection->backend.out) == 0 && !connection->dial.pending &&
	       !connection->needs_backend;
}

static bool can_pass_early_bytes(const struct connection *connection) {
	return queue_size(&connection->early) > 0 && queue_size(&connection->backend.out) == 0 &&
	       (connection->exchange.tunnel || !exchange_asked(&connection->exchange));
}

bool flow_advance(struct connection *connection) {
	while (!connection->lingering) {
		flush_backend(connection);
		if (!flush_client(connection)) {
			return false;
		}
		if (connection->broken) {
			break;
		}
		if (can_pass_early_bytes(connection)) {
			proxy_pass_early_bytes(connection);
		} else if (connection->exchange.tunnel) {
			tunnel_advance(connection);
			break;
		} else if (!proxy_end_exchange(connection)) {
			break;
		}
	}
	return connection->broken ? queue_size(&connection->client.out) > 0
	                          : !(connection->lingering && connection->client.ended);
}
