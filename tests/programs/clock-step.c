/*
 * For LD_PRELOAD: steps one process's wall clock, and leaves the machine's alone. The step is the
 * number of seconds that the symbolic link $CLOCK_STEP points to, read afresh at each call.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long step_s(void) {
	const char *link = getenv("CLOCK_STEP");
	char text[32] = "";
	int saved = errno;
	long step = link != nullptr && readlink(link, text, sizeof(text) - 1) > 0
	                    ? strtol(text, nullptr, 10)
	                    : 0;

	errno = saved;
	return step;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
	int result = (int)syscall(SYS_clock_gettime, clock_id, tp);

	if (result == 0 && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE)) {
		tp->tv_sec += step_s();
	}
	return result;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz) {
	int result = (int)syscall(SYS_gettimeofday, tv, tz);

	tv->tv_sec += step_s();
	return result;
}
