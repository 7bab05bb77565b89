#include "relay/exchange.h"

#include <string.h>

void exchange_init(struct exchange *exchange, const char *client_address) {
	*exchange = (struct exchange){.client_address = client_address};
	framer_init(&exchange->request, HTTP_REQUEST);
	framer_init(&exchange->response, HTTP_RESPONSE);
}

void exchange_init_tunnel(struct exchange *exchange) {
	*exchange = (struct exchange){
		.request.phase = FRAMER_DONE,
		.response.phase = FRAMER_DONE,
		.tunnel = true,
		.last = true,
	};
}

void exchange_finish(struct exchange *exchange) {
	framer_finish(&exchange->request);
	framer_finish(&exchange->response);
}

static const char *status_words(llhttp_status_t status) {
	switch (status) {
	case HTTP_STATUS_BAD_REQUEST:
		return "Bad Request";
	case HTTP_STATUS_REQUEST_TIMEOUT:
		return "Request Timeout";
	case HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE:
		return "Request Header Fields Too Large";
	case HTTP_STATUS_SERVICE_UNAVAILABLE:
		return "Service Unavailable";
	default:
		return "Bad Gateway";
	}
}

void exchange_fail(struct exchange *exchange, llhttp_status_t status, struct buf *to_client) {
	if (framer_in_head(&exchange->response)) {
		const char *words = status_words(status);
		buf_printf(to_client,
		           "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		           "Connection: close\r\n\r\n",
		           (int)status, words, strlen(words) + 1);
		if (exchange->request.method != METHOD_HEAD) {
			buf_printf(to_client, "%s\n", words);
		}
	}
	exchange->request.phase = exchange->response.phase = FRAMER_DONE;
	exchange->failed = exchange->last = true;
	exchange->tunnel = exchange->keep_backend = false;
}

static void add_client_address(const struct exchange *exchange, struct buf *out) {
	const struct framer *request = &exchange->request;
	if (exchange->client_address[0] == '\0') {
		return;
	}
	if (request->forwarded_end == 0) {
		out->length -= 2;
		buf_add_text(out, "X-Forwarded-For: ");
		buf_add_text(out, exchange->client_address);
		buf_add_text(out, "\r\n\r\n");
		return;
	}
	size_t end = request->head_at + request->forwarded_end;
	while (out->data[end - 1] == ' ' || out->data[end - 1] == '\t') {
		end--;
	}
	bool empty = out->data[end - 1 - strlen("X-Forwarded-For:")] == '\n' &&
	             out->data[end - 1] == ':';
	buf_insert(out, end, exchange->client_address);
	buf_insert(out, end, empty ? " " : ", ");
}

void exchange_from_client(struct exchange *exchange, struct span *input, struct buf *to_backend,
                          struct buf *to_client) {
	while (input->size > 0 && !exchange_asked(exchange)) {
		switch (framer_feed(&exchange->request, input, to_backend)) {
		case FRAMER_PAUSED:
			break;
		case FRAMER_HEAD:
			exchange->response.method = exchange->request.method;
			add_client_address(exchange, to_backend);
			break;
		case FRAMER_MALFORMED:
			exchange_fail(exchange, HTTP_STATUS_BAD_REQUEST, to_client);
			break;
		case FRAMER_TOO_LARGE:
			exchange_fail(exchange, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
			              to_client);
			break;
		case FRAMER_NO_MEMORY:
			exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, to_client);
			break;
		}
	}
	if (exchange->tunnel) {
		buf_add(to_backend, input->bytes, input->size);
		span_skip(input, input->size);
	}
	if (to_backend->failed) {
		exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, to_client);
	}
}

/* Replaces what the head at the end of `out` says about its connection. */
static void set_connection(struct buf *out, size_t head_at, const char *value) {
	char *kept = out->data + head_at;
	const char *end = out->data + out->length - 2;
	for (const char *at = kept; at < end;) {
		const char *next = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
		struct span line = {at, (size_t)(next - at)};
		if (!field_is(line, "connection:") && !field_is(line, "keep-alive:")) {
			memmove(kept, line.bytes, line.size);
			kept += line.size;
		}
		at = next;
	}
	out->length = (size_t)(kept - out->data);
	buf_add_text(out, "Connection: ");
	buf_add_text(out, value);
	buf_add_text(out, "\r\n\r\n");
}

static bool asks_for_tunnel(const struct framer *request) {
	return request->upgrade || request->method == METHOD_CONNECT;
}

static void decide_on_connections(struct exchange *exchange, struct buf *out) {
	const struct framer *request = &exchange->request;
	const struct framer *response = &exchange->response;
	/* An HTTP/1.0 client waits for the close unless it is told otherwise. */
	bool persistent = response->keep_alive &&
	                  (request->parser.http_minor > 0 || response->says_keep_alive);
	/* Refused before its 100 Continue, a client may send the body or the next request. */
	bool body_in_doubt = request->expects && !exchange_asked(exchange);
	bool another = exchange->pipelined && exchange_asked(exchange);

	exchange->last = !request->keep_alive || body_in_doubt ||
	                 response->phase == FRAMER_UNTIL_CLOSE ||
	                 ((exchange->draining || !persistent) && !another);
	/* A server that has refused a tunnel may have stopped reading HTTP all the same. */
	exchange->keep_backend = persistent && !exchange->last && !asks_for_tunnel(request);
	if (exchange->last || !persistent) {
		set_connection(out, response->head_at, exchange->last ? "close" : "keep-alive");
	}
}

static void take_response_head(struct exchange *exchange, struct buf *out) {
	struct framer *response = &exchange->response;
	unsigned status = response->parser.status_code;
	bool switching = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if ((switching && exchange->request.upgrade) ||
	    (response->method == METHOD_CONNECT && status / 100 == 2)) {
		exchange->tunnel = exchange->last = true;
		exchange->keep_backend = false;
	} else if (switching || status < 100) {
		out->length = response->head_at;
		response->phase = FRAMER_START;
		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, out);
	} else if (status < 200) {
		framer_init(response, HTTP_RESPONSE);
		response->method = exchange->request.method;
	} else {
		decide_on_connections(exchange, out);
	}
}

void exchange_from_backend(struct exchange *exchange, struct span input, struct buf *to_client) {
	struct framer *response = &exchange->response;
	while (input.size > 0 && exchange_begun(exchange) && response->phase != FRAMER_DONE) {
		enum framer_event event = framer_feed(response, &input, to_client);
		if (event == FRAMER_HEAD) {
			take_response_head(exchange, to_client);
		} else if (event != FRAMER_PAUSED) {
			exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, to_client);
		}
	}
	if (exchange->tunnel) {
		buf_add(to_client, input.bytes, input.size);
	} else if (input.size > 0) {
		exchange->keep_backend = false;
	}
}

void exchange_backend_ended(struct exchange *exchange, struct buf *to_client) {
	exchange->keep_backend = false;
	/* If the client was promised its connection, the rest of its request is read and dropped.
	 */
	if (exchange_begun(exchange) && (!exchange_answered(exchange) || exchange->last)) {
		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, to_client);
	}
}
