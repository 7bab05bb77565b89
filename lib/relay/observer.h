/*
 * Follows HTTP/1 on a connection whose bytes pass as they are, to count responses and to add
 * "Connection: close" to one. At anything that it cannot parse it stops. It makes no system call.
 */
#ifndef RELAY_OBSERVER_H
#define RELAY_OBSERVER_H

#include "relay/framer.h"
#include "relay/shared.h"

/* A zeroed one has stopped. */
struct observer {
	struct framer request, response;
	struct buf head; /* of a response, kept back until it is whole */
	struct relay_shared *counts;
	uint64_t
		head_requests; /* a bit for each unanswered request that is a HEAD, oldest lowest */
	uint8_t unanswered;
	bool active;
	bool closing; /* the client has been told to close */
};

void observer_init(struct observer *observer, struct relay_shared *counts);
void observer_finish(struct observer *observer);

/* Returns how many of the bytes to pass on: none that follow the last request to be answered. */
size_t observer_from_client(struct observer *observer, struct span input);
/* With `shed`, the client is asked to leave once all of its requests are answered. */
void observer_from_backend(struct observer *observer, struct span input, bool shed,
                           struct buf *to_client);
/* Returns whether a request is left without a response. */
bool observer_backend_ended(struct observer *observer, struct buf *to_client);
/* Counts a response's data that was passed on unseen. */
void observer_skip_response(struct observer *observer, size_t size);

/* The response that told the client to close is complete, and so is its request. */
static inline bool observer_done(const struct observer *observer) {
	return observer->active && observer->closing && observer->unanswered == 0 &&
	       observer->request.phase == FRAMER_DONE;
}

#endif
