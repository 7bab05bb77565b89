#include "relay/flow.h"

#include <errno.h>

/* How much of a request is kept, in case the backend had closed before it was sent. */
constexpr int RESEND_MAX_BYTES = 65536;

static struct buf *to_client(struct connection *connection) {
	return queue_tail(&connection->client.out);
}

void flow_close_backend(struct connection *connection) {
	side_close(&connection->backend, connection->shared->loop);
	queue_release(&connection->backend.out);
	connection->may_resend = connection->needs_backend = connection->dial.pending = false;
}

void flow_fail(struct connection *connection, llhttp_status_t status) {
	exchange_fail(&connection->exchange, status, to_client(connection));
	flow_close_backend(connection);
}

void flow_dial(struct connection *connection) {
	struct connections *shared = connection->shared;
	/* Once the service has gone, its port may be someone else's. */
	int result = shared->stopping ? -ECONNREFUSED
	                              : backend_dial(&shared->backend, &connection->dial,
	                                             &connection->backend, shared->loop);
	if (!exchange_begun(&connection->exchange)) {
		if (result < 0) {
			flow_close_backend(connection);
		}
	} else if (result == -ECONNREFUSED) {
		flow_fail(connection, HTTP_STATUS_BAD_GATEWAY);
	} else {
		connection->needs_backend = result < 0;
	}
}

static void pass_request(struct connection *connection, struct span *input) {
	struct exchange *exchange = &connection->exchange;
	bool begun = exchange_begun(exchange);
	exchange_from_client(exchange, input, queue_tail(&connection->backend.out),
	                     to_client(connection));
	if (exchange->failed) {
		flow_close_backend(connection);
	} else if (!begun && exchange_begun(exchange)) {
		connection->may_resend = side_open(&connection->backend);
		if (!connection->may_resend) {
			flow_dial(connection);
		}
	}
}

void flow_read_client(struct connection *connection) {
	struct span input = side_read(&connection->client);
	if (connection->lingering) {
		connection->heard_while_lingering |= input.size > 0;
		return;
	}
	connection->received_bytes += input.size;
	if (input.size > 0 && queue_size(&connection->early) == 0) {
		pass_request(connection, &input);
	}
	if (input.size > 0) {
		buf_add(queue_tail(&connection->early), input.bytes, input.size);
	}
}

static void pass_early_bytes(struct connection *connection) {
	struct queue *early = &connection->early;
	struct span input = {early->buf.data + early->taken, queue_size(early)};
	pass_request(connection, &input);
	early->taken = early->buf.length - input.size;
	queue_release_if_empty(early);
}

/* A drain answers what had arrived when it began, so an endless pipeline cannot hold it up. */
static bool owes_another_answer(struct connection *connection) {
	size_t early_bytes = queue_size(&connection->early);
	if (connection->shared->stopping || !connection->shared->draining) {
		return early_bytes > 0 && !connection->shared->stopping;
	}
	if (connection->owed_bytes == 0) {
		connection->owed_bytes =
			connection->received_bytes + side_unread_bytes(&connection->client);
	}
	return connection->received_bytes - early_bytes < connection->owed_bytes;
}

static void handle_backend_end(struct connection *connection) {
	struct side *backend = &connection->backend;
	if (connection->may_resend && side_closed_before_sending(backend)) {
		side_close(backend, connection->shared->loop);
		backend->out.taken = 0;
		connection->may_resend = false;
		flow_dial(connection);
	} else if (!connection->exchange.tunnel) {
		exchange_backend_ended(&connection->exchange, to_client(connection));
		flow_close_backend(connection);
	}
}

void flow_read_backend(struct connection *connection) {
	struct exchange *exchange = &connection->exchange;
	struct span input = side_read(&connection->backend);
	if (connection->backend.ended) {
		handle_backend_end(connection);
	} else if (input.size > 0 && !exchange_begun(exchange)) {
		flow_close_backend(connection);
	} else if (input.size > 0) {
		connection->may_resend = false;
		exchange->draining = connection->shared->draining;
		exchange->pipelined = owes_another_answer(connection);
		exchange_from_backend(exchange, input, to_client(connection));
		if (exchange->failed) {
			flow_close_backend(connection);
		}
	}
}

static void flush_backend(struct connection *connection) {
	struct side *backend = &connection->backend;
	if (connection->needs_backend || connection->dial.pending) {
		return;
	}
	if (side_open(backend)) {
		side_flush(backend);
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
		side_abort(client);
		return false;
	}
	if (queue_size(&client->out) > 0) {
		side_flush(client);
		if (client->shut) {
			return false;
		}
	}
	queue_release_if_empty(&client->out);
	return !client->reset;
}

/* Closing while the client still sends would reset the connection, and lose the response. */
static void linger(struct connection *connection) {
	flow_close_backend(connection);
	queue_release(&connection->early);
	exchange_finish(&connection->exchange);
	side_shut(&connection->client);
	connection->lingering = true;
}

static bool client_has_finished(const struct connection *connection) {
	return connection->client.ended && queue_size(&connection->early) == 0 &&
	       queue_size(&connection->backend.out) == 0 && !connection->dial.pending &&
	       !connection->needs_backend;
}

static void pass_on_tunnel_ends(struct connection *connection) {
	struct side *backend = &connection->backend;
	if (client_has_finished(connection)) {
		side_shut(backend);
	}
	if (backend->ended && queue_size(&connection->client.out) == 0) {
		side_shut(&connection->client);
		if (backend->shut || backend->reset || connection->shared->stopping) {
			linger(connection);
		}
	}
}

/* Returns true if it has moved on to the next request. */
static bool end_exchange(struct connection *connection) {
	struct exchange *exchange = &connection->exchange;
	bool cut_short = client_has_finished(connection) && !exchange_asked(exchange);
	if (cut_short && exchange_begun(exchange) && !exchange_answered(exchange)) {
		connection->may_resend = false;
		side_shut(&connection->backend);
		return false;
	}
	if (queue_size(&connection->client.out) > 0 || queue_size(&connection->backend.out) > 0) {
		return false;
	}
	bool complete = exchange_asked(exchange) && exchange_answered(exchange);
	bool served = exchange_answered(exchange) || !exchange_begun(exchange);
	if (cut_short || (complete && exchange->last) || (served && connection->shared->stopping)) {
		linger(connection);
		return false;
	}
	if (!complete) {
		return false;
	}
	if (!exchange->keep_backend || connection->backend.shut) {
		flow_close_backend(connection);
	}
	exchange_finish(exchange);
	exchange_init(exchange, connection->address);
	return true;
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
		if (can_pass_early_bytes(connection)) {
			pass_early_bytes(connection);
		} else if (connection->exchange.tunnel) {
			pass_on_tunnel_ends(connection);
			break;
		} else if (!end_exchange(connection)) {
			break;
		}
	}
	return !(connection->lingering && connection->client.ended);
}
