#include "relay/proxy.h"

#include "net/inet.h"
#include "relay/complaint.h"
#include "relay/flow.h"

static struct buf *to_client(struct connection *connection) {
	return queue_tail(&connection->client.out);
}

void proxy_note_outcome(struct connection *connection) {
	/* Apart, so that a flood of bad requests hides no fault of the server. */
	static struct rate_limit limits[2] = {{.interval_us = 10 * USEC_PER_SEC, .burst = 10},
	                                      {.interval_us = 10 * USEC_PER_SEC, .burst = 10}};
	struct exchange *exchange = &connection->exchange;
	if (exchange->status != 0 && !connection->counted) {
		connection->counted = true;
		relay_count(connection->shared->memory, exchange->status / 100 == 5);
	}
	if (exchange->fault == nullptr) {
		return;
	}
	connection->broken |= exchange->cut;
	[[gnu::cleanup(buf_finish)]] struct buf line = {};
	if (connection->broken) {
		buf_add_text(&line, "a reset");
	} else {
		buf_add_number(&line, exchange->status);
	}
	const char *address = connection->sender.address;
	buf_printf(&line, " to %s", address[0] != '\0' ? address : "a client");
	if (exchange->fault_in != nullptr) {
		buf_printf(&line, " for a bad %s", exchange->fault_in);
	}
	complain_limited(&limits[exchange->status / 100 == 4], "%s: %s", buf_text(&line),
	                 exchange->fault);
	exchange->fault = nullptr;
}

static void note_replaced_headers(const struct connection *connection) {
	static bool noted;
	if (!noted && !connection->sender.trusted && connection->exchange.request.forwarding != 0 &&
	    inet_is_private(&connection->dial.peer)) {
		noted = true;
		complain_limited(&(struct rate_limit){.burst = 1},
		                 "replaced the forwarding headers from %s; if that is your load "
		                 "balancer, add it to trusted_proxies",
		                 connection->sender.address);
	}
}

static void begin_request(struct connection *connection) {
	const struct framer *request = &connection->exchange.request;
	struct side *backend = &connection->backend;
	note_replaced_headers(connection);
	/* Another protocol could take an odd request for commands. Redis hangs up at "Host: ". */
	bool ordinary = request->method != METHOD_UNKNOWN && request->has_host;
	flow_set_origin(connection, !connection->shared->speaks_http && !ordinary &&
	                                    !connection->sender.trusted);
	backend->out.taken += connection->sent_ahead;
	connection->sent_ahead = 0;
	connection->may_resend = true;
	if (!side_open(backend)) {
		flow_dial(connection);
	}
}

static void pass_request(struct connection *connection, struct span *input) {
	struct exchange *exchange = &connection->exchange;
	bool begun = exchange_begun(exchange);
	exchange_from_client(exchange, input, queue_tail(&connection->backend.out),
	                     to_client(connection));
	if (exchange->failed) {
		proxy_note_outcome(connection);
		flow_close_backend(connection);
	} else if (!begun && exchange_begun(exchange)) {
		begin_request(connection);
	}
}

void proxy_take_input(struct connection *connection, struct span input) {
	connection->received_bytes += input.size;
	if (input.size > 0 && queue_size(&connection->early) == 0) {
		pass_request(connection, &input);
	}
	if (input.size > 0) {
		buf_add(queue_tail(&connection->early), input.bytes, input.size);
	}
}

void proxy_read_client(struct connection *connection) {
	struct framer *request = &connection->exchange.request;
	size_t taken = 0;
	if (flow_splice_request(connection, framer_data_left(request), &taken)) {
		connection->received_bytes += taken;
		framer_skip(request, taken);
	} else {
		proxy_take_input(connection, side_read(&connection->client));
	}
}

void proxy_pass_early_bytes(struct connection *connection) {
	struct queue *early = &connection->early;
	struct span input = {early->buf.data + early->taken, queue_size(early)};
	pass_request(connection, &input);
	early->taken = early->buf.length - input.size;
	queue_release_if_empty(early);
}

/* A drain answers what had arrived when it began, so an endless pipeline cannot hold it up. */
static bool owes_another_answer(struct connection *connection) {
	size_t early_bytes = queue_size(&connection->early);
	if (connection->shared->stopping || !connection->exchange.draining) {
		connection->owed_bytes = 0;
		return early_bytes > 0 && !connection->shared->stopping;
	}
	if (connection->owed_bytes == 0) {
		connection->owed_bytes =
			connection->received_bytes + side_unread_bytes(&connection->client);
	}
	return connection->received_bytes - early_bytes < connection->owed_bytes;
}

/* One that the server may have seen is sent again only if it is idempotent. */
static bool should_resend(struct connection *connection) {
	enum method method = connection->exchange.request.method;
	if (!connection->may_resend || connection->shared->stopping) {
		return false;
	}
	bool harmless = method == METHOD_IDEMPOTENT || method == METHOD_HEAD;
	if (!harmless && !side_closed_before_sending(&connection->backend)) {
		return false;
	}
	bool spent = connection->resent;
	connection->resent |= !connection->backend_reused;
	return !spent;
}

static void handle_backend_end(struct connection *connection) {
	struct exchange *exchange = &connection->exchange;
	struct side *backend = &connection->backend;
	if (should_resend(connection)) {
		side_close(backend, connection->shared->loop);
		backend->out.taken = 0;
		connection->backend_reused = false;
		flow_dial(connection);
		return;
	}
	bool unanswered = exchange_begun(exchange) && framer_idle(&exchange->response);
	if (unanswered && connection->backend_reused) {
		/* Clients know what a close means here, and some retry. None would after a 502. */
		relay_count(connection->shared->memory, !connection->client.ended);
		connection->broken = backend->reset;
		if (!backend->reset) {
			flow_linger(connection);
		}
	} else if (!unanswered || !connection->client.ended || exchange_asked(exchange)) {
		exchange_backend_ended(exchange, to_client(connection));
		connection->broken |= exchange->cut && backend->reset;
		proxy_note_outcome(connection);
	} else {
		/* The client left in the middle of its request, which is no fault of the server. */
		flow_linger(connection);
	}
	flow_close_backend(connection);
}

void proxy_read_backend(struct connection *connection) {
	struct exchange *exchange = &connection->exchange;
	struct span input = {};
	size_t taken = 0;
	if (flow_splice_response(connection, framer_data_left(&exchange->response), &taken)) {
		framer_skip(&exchange->response, taken);
	} else {
		input = side_read(&connection->backend);
	}
	if (connection->backend.ended) {
		handle_backend_end(connection);
	} else if (input.size > 0 && !exchange_begun(exchange)) {
		flow_close_backend(connection);
	} else if (input.size > 0) {
		connection->may_resend = false;
		exchange->draining = connection_should_leave(connection);
		exchange->pipelined = owes_another_answer(connection);
		exchange_from_backend(exchange, input, to_client(connection));
		proxy_note_outcome(connection);
		if (exchange->failed) {
			flow_close_backend(connection);
		} else if (exchange->status != 0) {
			connection->shared->speaks_http = true;
		}
	}
}

bool proxy_is_ending(const struct connection *connection) {
	const struct exchange *exchange = &connection->exchange;
	return exchange->last && exchange_asked(exchange) && exchange_answered(exchange) &&
	       !connection->broken && queue_size(&connection->backend.out) == 0;
}

bool proxy_end_exchange(struct connection *connection) {
	struct exchange *exchange = &connection->exchange;
	bool cut_short = flow_client_has_finished(connection) && !exchange_asked(exchange);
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
		/* A client that asked for the close, and sent no body, has nothing more to say. */
		connection->client.ended |=
			complete && !exchange->failed && !exchange->request.keep_alive &&
			exchange->request.method == METHOD_IDEMPOTENT &&
			queue_size(&connection->early) + side_unread_bytes(&connection->client) ==
				0;
		flow_linger(connection);
		return false;
	}
	if (!complete) {
		return false;
	}
	connection->backend_reused = true;
	if (!exchange->keep_backend || connection->backend.shut) {
		flow_close_backend(connection);
	}
	connection->counted = connection->resent = false;
	exchange_finish(exchange);
	exchange_init(exchange, &connection->sender);
	return true;
}
