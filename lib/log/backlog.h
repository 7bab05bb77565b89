/*
 * The last lines of a log file and its rotated predecessors, as they were when it was opened. It
 * searches backwards for the first line wanted, then reads forwards, one block at a time.
 */
#ifndef LOG_BACKLOG_H
#define LOG_BACKLOG_H

#include "log/format.h"

struct backlog;

/* The strings must outlive the backlog. */
struct backlog_query {
	const char *path;
	enum log_format format;
	const char *name;
	int instance; /* -1: all */
	size_t lines;
};

/* -ENOENT: the path names no regular file that may be read. */
[[nodiscard]] int backlog_open(struct backlog **backlog, const struct backlog_query *query,
                               struct error *error);
/* Puts `label` before each line. Returns 1 while there is more, 0 at the end, or a negative errno.
 */
[[nodiscard]] int backlog_read(struct backlog *backlog, const char *label, struct buf *text,
                               struct error *error);
/* Accepts nullptr. */
void backlog_close(struct backlog *backlog);

#endif
