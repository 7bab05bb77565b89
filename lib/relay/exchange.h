/*
 * What the relay does to HTTP: one request and its response, bytes in and bytes out, with no system
 * call. Pipelined requests take their turns, so a backend that closes has seen at most one.
 */
#ifndef RELAY_EXCHANGE_H
#define RELAY_EXCHANGE_H

#include "relay/framer.h"

struct exchange {
	struct framer request, response;
	const char *client_address; /* for X-Forwarded-For; empty if there is none */

	/* Set by the caller, and read when a response's head is complete. */
	bool draining;  /* ask the client to leave... */
	bool pipelined; /* ...unless another request of its is waiting */

	bool tunnel;       /* from here on, bytes pass unread */
	bool failed;       /* nothing more may be sent to the backend */
	bool last;         /* the client's connection ends after this response */
	bool keep_backend; /* the backend's connection can take another request */
};

void exchange_init(struct exchange *exchange, const char *client_address);
/* As after an accepted Upgrade, from the first byte. */
void exchange_init_tunnel(struct exchange *exchange);
void exchange_finish(struct exchange *exchange);

/* Leaves in `input` what belongs to later requests. A bad request is answered in `to_client`. */
void exchange_from_client(struct exchange *exchange, struct span *input, struct buf *to_backend,
                          struct buf *to_client);
/* Bytes that answer no request are dropped, and the backend is not kept. */
void exchange_from_backend(struct exchange *exchange, struct span input, struct buf *to_client);
void exchange_backend_ended(struct exchange *exchange, struct buf *to_client);
/* Ends the exchange, with a response of this status if the backend's has not begun. */
void exchange_fail(struct exchange *exchange, llhttp_status_t status, struct buf *to_client);

/* A request's head has been passed on. */
static inline bool exchange_begun(const struct exchange *exchange) {
	return !framer_in_head(&exchange->request);
}

/* No byte of a request has come. */
static inline bool exchange_idle(const struct exchange *exchange) {
	return exchange->request.phase == FRAMER_START && exchange->request.line.length == 0;
}

static inline bool exchange_asked(const struct exchange *exchange) {
	return exchange->request.phase == FRAMER_DONE;
}

static inline bool exchange_answered(const struct exchange *exchange) {
	return exchange->response.phase == FRAMER_DONE && !exchange->tunnel;
}

#endif
