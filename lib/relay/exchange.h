/*
 * What the relay does to HTTP in front of $PORT: one request and its response, with no system call.
 * Pipelined requests take their turns, so a backend that closes has seen at most one.
 */
#ifndef RELAY_EXCHANGE_H
#define RELAY_EXCHANGE_H

#include "relay/forwarded.h"
#include "relay/framer.h"

struct exchange {
	struct framer request, response;
	const struct sender *sender;

	/* For the caller to count and log. */
	unsigned status;      /* of the final response, once its head has been output */
	const char *fault;    /* why the relay ended the exchange itself */
	const char *fault_in; /* "request" or "response", if the fault is in a message */

	/* Set by the caller, and read when a response's head is complete. */
	bool draining;  /* ask the client to leave... */
	bool pipelined; /* ...unless another request of its is waiting */

	bool tunnel;       /* from here on, bytes pass unread */
	bool failed;       /* nothing more may be sent to the backend */
	bool cut;          /* the response had begun when it failed */
	bool last;         /* the client's connection ends after this response */
	bool keep_backend; /* the backend's connection can take another request */
};

void exchange_init(struct exchange *exchange, const struct sender *sender);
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
void exchange_fail(struct exchange *exchange, llhttp_status_t status, const char *fault,
                   struct buf *to_client);

/* A request's head has been passed on. */
static inline bool exchange_begun(const struct exchange *exchange) {
	return !framer_in_head(&exchange->request);
}

/* No byte of a request has come. */
static inline bool exchange_idle(const struct exchange *exchange) {
	return framer_idle(&exchange->request);
}

static inline bool exchange_asked(const struct exchange *exchange) {
	return exchange->request.phase == FRAMER_DONE;
}

static inline bool exchange_answered(const struct exchange *exchange) {
	return exchange->response.phase == FRAMER_DONE && !exchange->tunnel;
}

#endif
