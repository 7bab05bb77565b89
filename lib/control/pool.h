/*
 * A listener and its clients, for the control socket and the HTTP endpoint. Each client sends one
 * request and gets one reply. However clients behave, descriptors and memory stay bounded and a
 * newcomer gets in.
 */
#ifndef CONTROL_POOL_H
#define CONTROL_POOL_H

#include <ev.h>

#include "base/buf.h"
#include "base/list.h"

/* Descriptors kept back, so that clients get in when the process has run out. */
constexpr int POOL_SPARE_COUNT = 3;

enum peer_stage {
	PEER_ASKING,
	PEER_BUSY,      /* its reply is under way */
	PEER_FINISHING, /* its reply is complete, and not yet sent */
	PEER_LINGERING, /* it has been answered early, and may still be sending */
};

/* The first member of a larger structure, which the pool allocates zeroed. */
struct peer {
	struct pool *pool;
	struct list link;
	ev_io reader, writer;
	struct buf in, out;
	size_t sent;     /* of `out` */
	usec_t since_us; /* when it was last heard from, or took some output */
	enum peer_stage stage;
	bool ended;  /* it will send no more */
	bool linger; /* closing on the rest of its request could destroy the reply */
};

struct pool_kind {
	size_t peer_size, peer_max;
	/* Ends a reply for which there was no memory. */
	const char *no_memory;

	/* `fresh` more bytes are in `in`, or it has `ended`. It limits the size. */
	void (*received)(struct peer *peer, size_t fresh);

	/* These may be nullptr. */
	bool (*admit)(struct pool *pool, int fd);
	/* A busy peer has been sent all of `out`. */
	void (*drained)(struct peer *peer);
	/* It is about to be closed for a newcomer, and may add last words to `out`. */
	void (*evicted)(struct peer *peer);
	void (*closed)(struct peer *peer);
};

struct pool {
	const struct pool_kind *kind;
	struct ev_loop *loop;
	ev_io listener;
	ev_io hangups; /* an epoll descriptor, or -1 */
	ev_timer pause;
	struct list idle, busy; /* each has the longest silent one first */
	size_t idle_count, busy_count;
	int spares[POOL_SPARE_COUNT];
	size_t spare_count;
};

/* Takes over `listener`, which is non-blocking. */
void pool_init(struct pool *pool, const struct pool_kind *kind, struct ev_loop *loop, int listener);
/* Closes every peer, and the listener. */
void pool_finish(struct pool *pool);

/* None of these four closes the peer before it returns. */

/* The request is complete, and the reply will take a while. */
void peer_hold(struct peer *peer);
/* Sends `out` before the loop next sleeps. */
void peer_send(struct peer *peer);
/* The same, but in a later loop turn, so that a long reply leaves time for everything else. */
void peer_send_later(struct peer *peer);
/* Sends `out`, and then closes. */
void peer_finish(struct peer *peer);

/* Sends what it can without blocking, and closes at once. */
void peer_close(struct peer *peer);

static inline size_t peer_unsent(const struct peer *peer) {
	return peer->out.length - peer->sent;
}

#endif
