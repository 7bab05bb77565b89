/*
 * The last lines of a log file and its rotated predecessors, as they were when it was opened. It
 * searches backwards for the first line wanted, then reads forwards, one block at a time. However
 * many services share the file, that is two passes at most.
 */
#ifndef LOG_BACKLOG_H
#define LOG_BACKLOG_H

#include "log/format.h"
#include "log/timed.h"

struct backlog;

/* Whose lines are wanted. */
struct backlog_writer {
	const char *name;
	int instance; /* -1: all */
};

/* The strings must outlive the backlog. */
struct backlog_query {
	const char *path;
	enum log_format format;
	/* They are ignored where lines do not say whose they are. */
	const struct backlog_writer *writers;
	size_t writer_count;
	size_t lines;     /* of each */
	int64_t since_ms; /* lines that have no time go by their file's */
};

/* -ENOENT: the path names no regular file that may be read. */
[[nodiscard]] int backlog_open(struct backlog **backlog, const struct backlog_query *query,
                               struct error *error);
/* Puts `label` before each line. Returns 1 while there is more, 0 at the end, or a negative errno.
 */
[[nodiscard]] int backlog_read(struct backlog *backlog, const char *label,
                               struct timed_lines *lines, struct error *error);
/* Frees its descriptors until the next read, which skips any file that has been deleted by then. */
void backlog_suspend(struct backlog *backlog);
/* Accepts nullptr. */
void backlog_close(struct backlog *backlog);

#endif
