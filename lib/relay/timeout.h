/* The one thing a connection is waiting for with a time limit, and those limits. */
#ifndef RELAY_TIMEOUT_H
#define RELAY_TIMEOUT_H

#include <ev.h>

#include "base/util.h"

enum wait {
	WAIT_NOTHING,
	WAIT_SHORTAGE,    /* to try connecting again */
	WAIT_REUSE,       /* for a request, while the backend's connection is open */
	WAIT_HEAD,        /* for the rest of a request's head */
	WAIT_CLIENT,      /* for a client that the backend cannot time out */
	WAIT_HALF_CLOSED, /* for the answer to a client that has finished sending, or has gone */
	WAIT_LINGER,      /* for the client to close */
	WAIT_LAST_LINGER, /* the same, while the relay is stopping */
};

struct timeout {
	ev_timer timer;
	usec_t deadline, timer_due;
	enum wait wait;
	unsigned rounds; /* how often this wait has run out */
};

/* The clock goes on if the wait is the same as before. */
void timeout_set(struct timeout *timeout, struct ev_loop *loop, enum wait wait);
/* Bytes have moved: the waits that measure silence begin again. */
void timeout_note_progress(struct timeout *timeout);
/* From the timer's callback: the wait that has run out, if one has. It then begins again. */
enum wait timeout_check(struct timeout *timeout, struct ev_loop *loop);

#endif
