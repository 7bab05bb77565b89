/* Descriptors that close themselves: `[[gnu::cleanup(fd_close)]] int fd = open(...)`. */
#ifndef OS_FD_H
#define OS_FD_H

#include <errno.h>
#include <unistd.h>

#include "base/util.h"

/* Accepts a negative descriptor, leaves -1 behind, and keeps errno. */
static inline void fd_close(int *fd) {
	if (*fd >= 0) {
		int saved = errno;
		close(*fd);
		errno = saved;
	}
	*fd = -1;
}

static inline int fd_take(int *fd) {
	int taken = *fd;
	*fd = -1;
	return taken;
}

#endif
