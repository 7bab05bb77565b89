#include "relay/patience.h"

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

static void arm(struct patience *patience, struct ev_loop *loop, usec_t now) {
	timer_set(loop, &patience->timer, patience->deadline - now);
	patience->timer_due = patience->deadline;
}

/* The wait changes twice a request, so a timer that is due too early is left to find that out. */
void patience_set(struct patience *patience, struct ev_loop *loop, enum wait wait) {
	if (wait == patience->wait) {
		return;
	}
	patience->wait = wait;
	patience->rounds = 0;
	if (wait != WAIT_NOTHING) {
		usec_t now = clock_now();
		patience->deadline = now + limits[wait];
		if (!ev_is_active(&patience->timer) || patience->deadline < patience->timer_due) {
			arm(patience, loop, now);
		}
	}
}

void patience_note_progress(struct patience *patience) {
	if (patience->wait == WAIT_CLIENT || patience->wait == WAIT_HALF_CLOSED) {
		patience->wait = WAIT_NOTHING;
	}
}

enum wait patience_check(struct patience *patience, struct ev_loop *loop) {
	if (patience->wait == WAIT_NOTHING) {
		return WAIT_NOTHING;
	}
	usec_t now = clock_now();
	bool over = now >= patience->deadline;
	if (over) {
		patience->deadline = now + limits[patience->wait];
		patience->rounds++;
	}
	arm(patience, loop, now);
	return over ? patience->wait : WAIT_NOTHING;
}
