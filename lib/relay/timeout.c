#include "relay/timeout.h"

#include "os/clock.h"
#include "os/loop.h"

static const usec_t limits[] = {
	[WAIT_SHORTAGE] = 100 * USEC_PER_MS,
	/* Below any server's keep-alive timeout, so that no request meets the server's close. */
	[WAIT_REUSE] = 500 * USEC_PER_MS,
	[WAIT_HEAD] = 60 * USEC_PER_SEC,
	/* Above the idle timeouts of clients and load balancers, for the same reason. */
	[WAIT_CLIENT] = 900 * USEC_PER_SEC,
	[WAIT_HALF_CLOSED] = 5 * USEC_PER_SEC,
	[WAIT_LINGER] = 2 * USEC_PER_SEC,
	[WAIT_LAST_LINGER] = 100 * USEC_PER_MS,
};

static void arm(struct timeout *timeout, struct ev_loop *loop, usec_t now) {
	timer_set(loop, &timeout->timer, timeout->deadline - now);
	timeout->timer_due = timeout->deadline;
}

/* The wait changes twice a request, so a timer that is due too early is left to find that out. */
void timeout_set(struct timeout *timeout, struct ev_loop *loop, enum wait wait) {
	if (wait == timeout->wait) {
		return;
	}
	timeout->wait = wait;
	timeout->rounds = 0;
	if (wait != WAIT_NOTHING) {
		usec_t now = clock_now();
		timeout->deadline = now + limits[wait];
		if (!ev_is_active(&timeout->timer) || timeout->deadline < timeout->timer_due) {
			arm(timeout, loop, now);
		}
	}
}

void timeout_note_progress(struct timeout *timeout) {
	if (timeout->wait == WAIT_CLIENT || timeout->wait == WAIT_HALF_CLOSED) {
		timeout->wait = WAIT_NOTHING;
	}
}

enum wait timeout_check(struct timeout *timeout, struct ev_loop *loop) {
	if (timeout->wait == WAIT_NOTHING) {
		return WAIT_NOTHING;
	}
	usec_t now = clock_now();
	bool over = now >= timeout->deadline;
	if (over) {
		timeout->deadline = now + limits[timeout->wait];
		timeout->rounds++;
	}
	arm(timeout, loop, now);
	return over ? timeout->wait : WAIT_NOTHING;
}
