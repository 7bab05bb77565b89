/* The monotonic clock: a step of the wall clock moves no timer. */
#ifndef OS_CLOCK_H
#define OS_CLOCK_H

#include <time.h>

#include "base/util.h"

static inline usec_t clock_now(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}

static inline struct timespec clock_timespec(usec_t time) {
	return (struct timespec){time / USEC_PER_SEC, time % USEC_PER_SEC * 1000};
}

#endif
