/*
 * `tty = yes`: a pseudo-terminal in front of a capture's pipe. What is written to it is spliced
 * into the pipe, and goes on from there like any other output. It is nobody's controlling terminal,
 * so it sends no signals.
 */
#ifndef LOG_TERMINAL_H
#define LOG_TERMINAL_H

#include "log/types.h"

/* Makes one for a row that has its pipe, and stores it in the next row. `uid` may be -1. */
[[nodiscard]] int terminal_create(struct output_row *row, uid_t uid, struct error *error);
/* Blocking and close-on-exec. Returns a descriptor or a negative errno. */
[[nodiscard]] int terminal_open_slave(const struct capture *capture);

/* The rest do nothing for a capture that has no terminal. */

/* Starts moving its output. Returns 0 or a negative errno. */
[[nodiscard]] int terminal_attach(struct capture *capture);
void terminal_detach(struct capture *capture);
/* Moves what it has now, as far as the pipe has room. */
void terminal_drain(struct capture *capture);
/* A paused one takes no more output, and only terminal_drain moves what it has. */
void terminal_pause(struct capture *capture, bool paused);

/*
 * Turns each CR that returns to overwrite text into a newline. The others are left at the start or
 * the end of a line. `mid_line` says that there is text before `bytes`.
 */
void terminal_break_lines(char *bytes, size_t size, bool mid_line);

#endif
