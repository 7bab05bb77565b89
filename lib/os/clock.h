/* Timers go by the monotonic clock, so a step of the wall clock moves none. */
#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include <time.h>

#include "base/util.h"

static inline usec_t clock_now(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}

/* Only for showing. */
static inline int64_t clock_wall_ms(void) {
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline struct timespec clock_timespec(usec_t time) {
	return (struct timespec){time / USEC_PER_SEC, time % USEC_PER_SEC * 1000};
}

#endif
