/*
 * A capture inside: one pipe and where it leads. When stderr has a pipe of its own, a second
 * capture hangs on the first. There is one for every idle service, so it is kept small.
 */
#ifndef LOG_CAPTURE_H
#define LOG_CAPTURE_H

#include "log/types.h"

/* The start of a line, taken out of the pipe to wait for its end. */
struct line {
	struct buf text;
	bool ended;   /* it has its newline, and is the next batch */
	bool unsaved; /* the state folder could not take it */
};

/* One with a pipe is either watched, or in a queue through `link`, or a stalled sink's sender. */
struct capture {
	struct ev_io readable; /* its `data` is the logger */
	struct list link;
	struct service_config *service;
	struct sink *sink;
	struct line *line;
	struct capture *next; /* open: the one for stderr; closed: the next in its bucket */
	uint32_t run;         /* tells its lines from those of the instance's other processes */
	uint32_t row : 30;    /* 0: it has no pipe */
	uint32_t sending : 1;
	uint32_t grown : 1;
};

static inline struct logger *capture_logger(const struct capture *capture) {
	return capture->readable.data;
}

static inline struct output_row *capture_row(const struct capture *capture) {
	return pipes_row(&capture_logger(capture)->pipes, capture->row);
}

/* capture.c */

/* Ends a closed capture that has nothing left. */
void capture_retire(struct capture *capture);
/* Frees all captures, and leaves their pipes and rows alone. */
void captures_abandon(struct logger *logger);

/* flow.c */

void flow_start(struct capture *capture, int fd);
/* Has it take a turn soon, unless it waits for something. */
void flow_queue(struct capture *capture);
/* Moves one batch on. Returns whether another could follow at once. It may retire the capture. */
bool flow_step(struct capture *capture);
/* Moves on what is in the pipe now, as far as this loop turn has time for. */
void flow_catch_up(struct capture *capture);
/* The batch that stalled a sink is out; `size` is 0 if it must be sent again. */
void flow_sent(struct capture *capture, size_t size);

/* line.c */

/* Moves the start of `bytes`, which were just peeked, to the line. Returns how much, or -ENOMEM. */
ssize_t line_extend(struct capture *capture, const char *bytes, size_t size);
/* Ends it where it is. */
void line_end(struct line *line);
/* For when it has been logged. */
void line_drop(struct capture *capture);
/* Reads back what the last supervisor held. Returns 0 or -ENOMEM. */
int line_restore(struct capture *capture);
void line_save_again(struct capture *capture);
void line_free(struct capture *capture);

#endif
