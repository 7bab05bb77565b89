/* What the parts of lib/log share. Nothing outside the folder includes this. */
#ifndef LOG_TYPES_H
#define LOG_TYPES_H

#include "base/list.h"
#include "log/colours.h"
#include "log/history.h"
#include "log/log.h"
#include "log/notes.h"
#include "log/peek.h"
#include "log/pipes.h"
#include "log/recent.h"

constexpr int LOG_BUCKETS = 1024;
/* Work on output stops for this loop turn once it has taken so long. */
constexpr usec_t TURN_US = 1000;

struct logger {
	struct ev_loop *loop;
	struct ev_prepare turn;
	struct ev_idle awake;  /* keeps the loop from sleeping while work is left */
	struct ev_timer retry; /* runs while `starved` has members */
	usec_t spent_us;       /* in this turn */

	struct pipe_table pipes;
	struct list ready;       /* captures that have output, in turn */
	struct list starved;     /* captures that ran out of memory */
	struct list bare;        /* captures without a pipe */
	struct capture **closed; /* LOG_BUCKETS chains of those with output left, by instance */
	size_t closed_count;
	unsigned grown_count; /* pipes that were enlarged */
	uint32_t run_count;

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

/* Has the loop call back before it next sleeps. */
void logger_wake(struct logger *logger);
/* Passes lines that were just logged to every `logs -f` that wants them. */
void readers_feed(struct logger *logger, const struct batch *batch);

#endif
