#include "relay/exchange.h"

#include <string.h>

void exchange_init(struct exchange *exchange, const struct sender *sender) {
	*exchange = (struct exchange){.sender = sender};
	framer_init(&exchange->request, HTTP_REQUEST);
	framer_init(&exchange->response, HTTP_RESPONSE);
	exchange->request.untrusted = !sender->trusted;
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

void exchange_fail(struct exchange *exchange, llhttp_status_t status, const char *fault,
                   struct buf *to_client) {
	exchange->fault = fault;
	exchange->cut = !framer_in_head(&exchange->response) && !exchange_answered(exchange);
	if (framer_in_head(&exchange->response)) {
		exchange->status = status;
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

static void refuse(struct exchange *exchange, const struct framer *framer, enum framer_event event,
                   struct buf *to_client) {
	if (event == FRAMER_NO_MEMORY) {
		exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "out of memory",
		              to_client);
		return;
	}
	bool response = framer == &exchange->response;
	llhttp_status_t status = response ? HTTP_STATUS_BAD_GATEWAY
	                         : event == FRAMER_TOO_LARGE
	                                 ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
	                                 : HTTP_STATUS_BAD_REQUEST;
	exchange->fault_in = response ? "response" : "request";
	exchange_fail(exchange, status, framer->fault, to_client);
}

void exchange_from_client(struct exchange *exchange, struct span *input, struct buf *to_backend,
                          struct buf *to_client) {
	struct framer *request = &exchange->request;
	while (input->size > 0 && !exchange_asked(exchange)) {
		enum framer_event event = framer_feed(request, input, to_backend);
		if (event == FRAMER_HEAD) {
			exchange->response.method = request->method;
			forwarded_rewrite(to_backend, request->head_at, request->forwarding,
			                  exchange->sender);
		} else if (event != FRAMER_PAUSED) {
			refuse(exchange, request, event, to_client);
		}
	}
	if (exchange->tunnel) {
		buf_add(to_backend, input->bytes, input->size);
		span_skip(input, input->size);
	}
	if (to_backend->failed) {
		refuse(exchange, request, FRAMER_NO_MEMORY, to_client);
	}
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
		head_set_connection(out, response->head_at,
		                    exchange->last ? "close" : "keep-alive");
	}
}

static void take_response_head(struct exchange *exchange, struct buf *out) {
	struct framer *response = &exchange->response;
	unsigned status = response->parser.status_code;
	bool switching = status == HTTP_STATUS_SWITCHING_PROTOCOLS;
	if ((switching && exchange->request.upgrade) ||
	    (response->method == METHOD_CONNECT && status / 100 == 2)) {
		exchange->status = status;
		exchange->tunnel = exchange->last = true;
		exchange->keep_backend = false;
	} else if (switching) {
		out->length = response->head_at;
		response->phase = FRAMER_START;
		response->fault = "it switches protocols unasked";
		refuse(exchange, response, FRAMER_MALFORMED, out);
	} else if (status < 200) {
		framer_init(response, HTTP_RESPONSE);
		response->method = exchange->request.method;
	} else {
		exchange->status = status;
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
			refuse(exchange, response, event, to_client);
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
	/* Unless the client was told to close, what is left of its request is dropped. */
	if (exchange_begun(exchange) && (!exchange_answered(exchange) || exchange->last)) {
		const char *fault = framer_in_head(&exchange->response)
		                            ? "the server closed the connection without answering"
		                            : nullptr;
		exchange_fail(exchange, HTTP_STATUS_BAD_GATEWAY, fault, to_client);
	}
}
