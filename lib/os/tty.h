/* What may be shown on a descriptor besides plain lines. */
#ifndef OS_TTY_H
#define OS_TTY_H

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline bool tty_takes_escapes(int fd) {
	const char *term = getenv("TERM");
	return isatty(fd) && (term == nullptr || strcmp(term, "dumb") != 0);
}

static inline bool tty_takes_colour(int fd) {
	const char *refusal = getenv("NO_COLOR");
	return (refusal == nullptr || refusal[0] == '\0') && tty_takes_escapes(fd);
}

#endif
