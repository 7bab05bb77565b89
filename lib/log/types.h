/* The structures that the parts of lib/log share. Nothing outside the folder includes this. */
#ifndef LOG_TYPES_H
#define LOG_TYPES_H

#include <ev.h>

#include "base/list.h"
#include "log/colours.h"
#include "log/history.h"
#include "log/notes.h"
#include "log/peek.h"
#include "log/pipes.h"
#include "log/recent.h"

constexpr int LOG_BUCKETS = 1024;
/* Work on output stops for this loop turn once it has taken so long. */
constexpr usec_t TURN_US = 1000;

/* Captures that are left alone until a timer has run. */
struct pause {
	struct ev_timer timer;
	struct list captures;
};

struct logger {
	struct ev_loop *loop;
	struct ev_prepare turn;
	struct ev_idle awake; /* keeps the loop from sleeping while work is left */
	usec_t spent_us;      /* in this turn */

	struct pipe_table pipes;
	struct list ready;       /* captures that have output, in turn */
	struct pause filling;    /* busy captures, whose pipes are left to fill */
	struct pause starved;    /* captures that ran out of memory */
	struct list bare;        /* captures without a pipe */
	struct capture **closed; /* LOG_BUCKETS chains of those with output left, by instance */
	size_t closed_count;
	unsigned grown_count; /* pipes that were enlarged */
	uint32_t run_count;

	struct list unshown; /* unfinished lines with new text, the first due first */
	struct ev_timer show;
	uint64_t line_count;

	struct peek peek;
	struct buf formatted; /* the one batch on its way to a sink */
	size_t label_width;
	struct colours colours; /* empty unless the console takes colour */

	struct sink *consoles[2]; /* stdout and stderr, which may be one */
	struct sink **sinks;      /* LOG_BUCKETS chains of those with a path */
	size_t stalled_count;
	uint64_t sent_bytes;

	struct notes notes;
	struct history history;

	struct recent recent;
	struct list followers;
	size_t follower_count;
};

/*
 * One pipe and where it leads. When stderr has a pipe of its own, a second capture hangs on the
 * first. There is one for every idle service, so it is kept small. One with a pipe is either
 * watched, or in a queue through `link`, or a stalled sink's sender.
 */
struct capture {
	struct ev_io readable; /* its `data` is the logger */
	struct list link;
	struct service_config *service;
	struct sink *sink;
	struct line *line;
	struct capture *next;   /* open: the one for stderr; closed: the next in its bucket */
	uint32_t run;           /* tells its lines from those of the instance's other processes */
	uint32_t row : 19;      /* 0: it has no pipe */
	uint32_t batch_ms : 11; /* the low bits of the time of its last batch */
	uint32_t sending : 1;
	uint32_t grown : 1;
};

static_assert(OUTPUT_ROW_LIMIT <= 1 << 19);

static inline struct logger *capture_logger(const struct capture *capture) {
	return capture->readable.data;
}

static inline struct output_row *capture_row(const struct capture *capture) {
	return pipes_row(&capture_logger(capture)->pipes, capture->row);
}

/* Has the loop call back before it next sleeps. */
static inline void logger_wake(struct logger *logger) {
	ev_prepare_start(logger->loop, &logger->turn);
	ev_idle_start(logger->loop, &logger->awake);
}

/* One of our own lines, from inside lib/log: it only joins the queue, as a sink may be in use. */
#define logger_warn(logger, ...)                                                                   \
	(logger_wake(logger),                                                                      \
	 notes_add(&(logger)->notes, &(struct note){.priority = LOG_WARNING}, __VA_ARGS__))

#endif
