/* Formatted lines with their times, so that those of several sources can be merged. */
#ifndef LOG_TIMED_H
#define LOG_TIMED_H

#include "base/buf.h"

/* The end of a run of lines that have one time. */
struct time_mark {
	int64_t time_ms;   /* 0: unknown */
	uint64_t sequence; /* the order within a millisecond, where that is known */
	size_t end;
};

/* A zeroed one is empty. */
struct timed_lines {
	struct buf text, marks;
	size_t taken; /* marks */
};

/* Gives a time to what has been added to `text` since the last mark. */
void timed_mark(struct timed_lines *lines, int64_t time_ms, uint64_t sequence);
/* Of the next run to be taken, or nullptr. */
const struct time_mark *timed_next(const struct timed_lines *lines);
void timed_take(struct timed_lines *lines, struct buf *text);
void timed_finish(struct timed_lines *lines);

#endif
