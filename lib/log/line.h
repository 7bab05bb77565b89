/* The start of a line, taken out of its pipe to wait for its end. */
#ifndef LOG_LINE_H
#define LOG_LINE_H

#include "log/types.h"

struct line {
	struct buf text;
	struct capture *capture;
	uint64_t id;
	struct list link; /* in `unshown` */
	usec_t due_us;
	size_t shown; /* how much had come when it was last shown unfinished */
	bool ended;   /* it has its newline, and is the next batch */
	bool unsaved; /* the state folder could not take it */
};

/* Moves the start of `bytes`, which were just peeked, to the line. Returns how much, or -ENOMEM. */
ssize_t line_extend(struct capture *capture, const char *bytes, size_t size);
/* Ends it where it is. */
void line_end(struct line *line);
/* For when it has been logged. */
void line_drop(struct capture *capture);
/* Reads back what the last supervisor had. Returns 0 or -ENOMEM. */
int line_restore(struct capture *capture);
void line_save_again(struct capture *capture);
void line_free(struct capture *capture);

/* A batch from this capture, as of now, with no bytes yet. */
struct batch capture_batch(const struct capture *capture);

/* The unfinished line that an output, such as the console, has ended in. Zeroed: none. */
struct open_line {
	uint64_t id;
	size_t size;
};

/* `line` may be nullptr. */
static inline bool line_continues(const struct line *line, const struct open_line *open) {
	return line != nullptr && line->id == open->id;
}

/*
 * Adds what such an output lacks of the line: the rest, if it continues, or else a head and all
 * from `start` on. Returns how the output then ends.
 */
struct open_line line_format(struct buf *text, const struct line *line, const struct style *style,
                             const struct open_line *open, size_t start);
/* Where to start on an output where other lines have come in between. */
size_t line_repeat_start(const struct line *line);

#endif
