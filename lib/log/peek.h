/*
 * Reads a pipe without emptying it. Output leaves its pipe only once it is written, so a supervisor
 * that is killed in between loses nothing.
 */
#ifndef LOG_PEEK_H
#define LOG_PEEK_H

#include <sys/types.h>

#include "base/util.h"

constexpr size_t PEEK_MAX = (size_t)256 * 1024;
constexpr int PIPE_USUAL_BYTES = 64 * 1024;
/* What a busy pipe grows to: the most that Linux allows anyone by default. */
constexpr int PIPE_GROWN_BYTES = 1024 * 1024;

/* A zeroed one is not set up. */
struct peek {
	char *bytes; /* PEEK_MAX, shared by all pipes */
	int copy[2]; /* a pipe that is empty between calls */
	int null;
};

/* Does nothing the second time. */
int peek_init(struct peek *peek);
void peek_finish(struct peek *peek);

/* Copies the first bytes of a pipe to `bytes`. Returns their count, or a negative errno. */
ssize_t peek_start(struct peek *peek, int fd, size_t size);
/* The same for the last bytes, leaving out the first `skip` of the pipe. 0 on failure. */
size_t peek_end(struct peek *peek, int fd, size_t skip, size_t size);
/* Takes bytes that were seen out of the pipe. It may overwrite `bytes`. */
void peek_discard(struct peek *peek, int fd, size_t size);
/* Writes up to PIPE_BUF bytes to a blocking pipe, all or none, without blocking. As write(2). */
ssize_t peek_write(struct peek *peek, int fd, const char *bytes, size_t size);
void peek_grow(struct peek *peek, int fd);

size_t pipe_unread(int fd);

#endif
