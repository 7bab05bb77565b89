#include "relay/tunnel.h"

#include "relay/flow.h"
#include "relay/splice.h"

/* How many bytes may pass unseen: an observer needs all but a body's data. */
static uint64_t spliceable(const struct connection *connection, const struct side *from,
                           const struct framer *framer) {
	const struct observer *observer = &connection->observer;
	if (observer->active) {
		return framer_data_left(framer);
	}
	return from->bulk && observer->head.length == 0 ? UINT64_MAX : 0;
}

void tunnel_read_client(struct connection *connection) {
	struct observer *observer = &connection->observer;
	uint64_t limit = spliceable(connection, &connection->client, &observer->request);
	size_t taken = 0;
	if (flow_splice_request(connection, limit, &taken)) {
		framer_skip(&observer->request, observer->active ? taken : 0);
		return;
	}
	struct span input = side_read(&connection->client);
	size_t size = observer_from_client(observer, input);
	if (size > 0) {
		bool behind = queue_size(&connection->early) > 0;
		buf_add(queue_tail(behind ? &connection->early : &connection->backend.out),
		        input.bytes, size);
	}
}

void tunnel_read_backend(struct connection *connection) {
	struct observer *observer = &connection->observer;
	struct side *backend = &connection->backend;
	uint64_t limit = spliceable(connection, backend, &observer->response);
	size_t taken = 0;
	if (flow_splice_response(connection, limit, &taken)) {
		if (observer->active) {
			observer_skip_response(observer, taken);
		}
	} else {
		struct span input = side_read(backend);
		if (input.size > 0) {
			connection->sniffing = false;
			observer_from_backend(observer, input, connection_should_leave(connection),
			                      queue_tail(&connection->client.out));
		}
	}
	if (backend->ended &&
	    observer_backend_ended(observer, queue_tail(&connection->client.out)) &&
	    !connection->client.ended) {
		relay_count(connection->shared->memory, true);
	}
}

void tunnel_advance(struct connection *connection) {
	const struct observer *observer = &connection->observer;
	struct side *backend = &connection->backend;
	bool client_finished = flow_client_has_finished(connection);
	if (queue_size(&connection->client.out) > 0) {
		if (client_finished && side_open(backend)) {
			side_shut(backend);
		}
		return;
	}
	if (backend->ended && backend->reset) {
		connection->broken = true;
		return;
	}
	bool absent = !side_open(backend) && !connection->needs_backend;
	bool stopping = connection->shared->stopping;
	/* An HTTP server that has closed reads no more, and its client may be slow to notice. */
	bool was_http = observer->active && observer->request.phase == FRAMER_DONE;
	bool over = backend->ended || absent
	                    ? client_finished || backend->shut || was_http || stopping
	                    : observer_done(observer) && queue_size(&backend->out) == 0;
	if (over) {
		flow_linger(connection);
	} else if (backend->ended) {
		side_shut(&connection->client);
	} else if (client_finished) {
		side_shut(backend);
	}
}
