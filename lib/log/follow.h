/* `logs -f`: lines are handed over as they are logged, so rotations and restarts do not matter. */
#ifndef LOG_FOLLOW_H
#define LOG_FOLLOW_H

#include "log/line.h"

/* What one service, or one of its instances, logs to one target. */
struct source {
	struct service_config *service;
	const struct log_target *target;
	int instance;     /* -1: all */
	unsigned streams; /* a bit for each */
	int colour;
	size_t order; /* in which it was asked for */
	bool begun;   /* its past is fixed, and what comes now follows it */
};

/* The caller fills in the first part of a zeroed one. */
struct follower {
	struct logger *logger;
	struct source *sources; /* as sources_sort leaves them */
	size_t source_count;
	bool labelled;    /* lines must say whose they are */
	bool whole_lines; /* an unfinished line gets a newline, and comes again when it ends */
	/* Called from the loop once there is text, if it was `waiting`. */
	void (*wake)(void *data);
	void *data;

	struct buf text;
	bool waiting;
	bool too_slow;

	struct list link;
	struct ev_timer alarm; /* never started: it carries the event that calls `wake` */
	struct open_line open_line;
	bool unended;
};

void sources_sort(struct source *sources, size_t count);
/* Lines look as they do in their log, with a label added if they must be told apart. */
struct style follower_style(const struct follower *follower, const struct source *source);

void follower_start(struct follower *follower);
/* Accepts one that was never started. */
void follower_finish(struct follower *follower);
/* Adds the unfinished lines that had been shown before it came. */
void follower_add_unfinished(struct follower *follower);

/* Lines that were just logged. `line` is what the batch was made of, or nullptr. */
void followers_feed(struct logger *logger, const struct batch *batch, const struct line *line);
void followers_feed_unfinished(const struct line *line);

#endif
