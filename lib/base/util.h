/* Small definitions that every part uses. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
	((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* A duration, or an instant on the monotonic clock, in microseconds. */
typedef int64_t usec_t;
constexpr usec_t USEC_PER_MS = 1000;
constexpr usec_t USEC_PER_SEC = 1000000;
constexpr usec_t USEC_NEVER = INT64_MAX;
constexpr usec_t USEC_UNSET = -1;

static inline usec_t usec_min(usec_t a, usec_t b) {
	return a < b ? a : b;
}

/* Time left as services are told it: a grace of 10 s that has just begun still reads 10. */
static inline int64_t grace_seconds(usec_t left) {
	return (usec_min(left, INT32_MAX * USEC_PER_SEC) + 100 * USEC_PER_MS) / USEC_PER_SEC;
}

/* Passed sockets start here, as they do under systemd. */
constexpr int FIRST_PASSED_FD = 3;

/* What a command exits with, and what the control socket answers. */
enum result {
	RESULT_OK = 0,
	RESULT_FAILED = 1,
	RESULT_USAGE = 2,
	RESULT_WRONG_STATE = 3,
	RESULT_NO_SERVICE = 4,
	RESULT_NO_SUPERVISOR = 5,
	RESULT_KILLED = 124,
	RESULT_NOT_EXECUTABLE = 126,
	RESULT_NOT_FOUND = 127,
};

#endif
