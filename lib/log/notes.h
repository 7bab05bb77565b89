/* The supervisor's own lines, formatted and waiting for stderr. */
#ifndef LOG_NOTES_H
#define LOG_NOTES_H

#include <syslog.h>

#include "config/service.h"

/* A zeroed one is empty, and has the default format. */
struct notes {
	struct buf text;
	size_t dropped;
	enum log_format format;
	bool journal;
};

struct note {
	int priority;        /* LOG_ERR, LOG_WARNING or LOG_INFO */
	const char *service; /* nullptr if it concerns none */
	unsigned instance;
};

[[gnu::format(printf, 3, 4)]] void notes_add(struct notes *notes, const struct note *note,
                                             const char *format, ...);
[[gnu::format(printf, 3, 0)]] void notes_vadd(struct notes *notes, const struct note *note,
                                              const char *format, va_list args);
/* Hands over the text, which ends with a count of the lines that had no room, if any. */
struct buf notes_take(struct notes *notes);

#endif
