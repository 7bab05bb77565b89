/*
 * The memory that a relay shares with the supervisor. It outlives both, and a relay may be of an
 * older version than the supervisor, so fields are only ever added at the end.
 */
#ifndef RELAY_SHARED_H
#define RELAY_SHARED_H

#include "base/util.h"

constexpr size_t RELAY_SHARED_BYTES = 4096;

struct relay_shared {
	/* Written by the relay. `errors` are 5xx responses, and requests that got none. */
	_Atomic uint64_t responses, errors;
	_Atomic uint32_t connections;

	/* Written by the supervisor. */
	_Atomic uint32_t shedding; /* every HTTP client is asked to reconnect */
	_Atomic uint32_t epoch;    /* so is each one that connected before this last changed */
	_Atomic uint32_t paused;   /* a bit for each listener not to accept on; SIGUSR2 follows */
};

static inline void relay_count(struct relay_shared *shared, bool error) {
	shared->responses++;
	if (error) {
		shared->errors++;
	}
}

#endif
