#include "log/peek.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "os/fd.h"

int peek_init(struct peek *peek) {
	if (peek->bytes != nullptr) {
		return 0;
	}
	char *bytes = malloc(PEEK_MAX);
	if (bytes == nullptr || pipe2(peek->copy, O_CLOEXEC | O_NONBLOCK) < 0) {
		int code = bytes == nullptr ? ENOMEM : errno;
		free(bytes);
		return -code;
	}
	peek->bytes = bytes;
	peek->null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return 0;
}

void peek_finish(struct peek *peek) {
	if (peek->bytes != nullptr) {
		free(peek->bytes);
		fd_close(&peek->copy[0]);
		fd_close(&peek->copy[1]);
		fd_close(&peek->null);
		peek->bytes = nullptr;
	}
}

size_t pipe_unread(int fd) {
	int size = 0;
	return TEMP_FAILURE_RETRY(ioctl(fd, FIONREAD, &size)) < 0 ? 0 : (size_t)size;
}

void peek_discard(struct peek *peek, int fd, size_t size) {
	while (size > 0) {
		/* Splicing copies nothing. */
		ssize_t gone = splice(fd, nullptr, peek->null, nullptr, size, SPLICE_F_NONBLOCK);
		if (gone <= 0) {
			size_t part = size < PEEK_MAX ? size : PEEK_MAX;
			gone = TEMP_FAILURE_RETRY(read(fd, peek->bytes, part));
		}
		if (gone <= 0) {
			return;
		}
		size -= (size_t)gone;
	}
}

static ssize_t read_copy(struct peek *peek, size_t size) {
	ssize_t got = TEMP_FAILURE_RETRY(read(peek->copy[0], peek->bytes, size));
	if (got != (ssize_t)size) {
		peek_discard(peek, peek->copy[0], size);
		return -EIO;
	}
	return got;
}

ssize_t peek_start(struct peek *peek, int fd, size_t size) {
	ssize_t copied = tee(fd, peek->copy[1], size, SPLICE_F_NONBLOCK);
	if (copied <= 0) {
		return copied == 0 || errno == EAGAIN ? 0 : -errno;
	}
	return read_copy(peek, (size_t)copied);
}

size_t peek_end(struct peek *peek, int fd, size_t skip, size_t size) {
	size_t unread = pipe_unread(fd);
	if (unread <= skip) {
		return 0;
	}
	int capacity = fcntl(fd, F_GETPIPE_SZ);
	if (capacity > fcntl(peek->copy[1], F_GETPIPE_SZ)) {
		fcntl(peek->copy[1], F_SETPIPE_SZ, capacity);
	}
	ssize_t result = tee(fd, peek->copy[1], unread, SPLICE_F_NONBLOCK);
	size_t copied = result < 0 ? 0 : (size_t)result;
	size_t wanted = copied > skip ? copied - skip : 0;
	wanted = wanted < size ? wanted : size;
	peek_discard(peek, peek->copy[0], copied - wanted);
	return wanted > 0 && read_copy(peek, wanted) > 0 ? wanted : 0;
}

ssize_t peek_write(struct peek *peek, int fd, const char *bytes, size_t size) {
	if (write(peek->copy[1], bytes, size) < 0) {
		return -1;
	}
	ssize_t moved = splice(peek->copy[0], nullptr, fd, nullptr, size, SPLICE_F_NONBLOCK);
	if (moved < (ssize_t)size) {
		/* Not into `bytes`: a batch may be in use there. */
		int code = errno;
		char rest[4096];
		while (TEMP_FAILURE_RETRY(read(peek->copy[0], rest, sizeof(rest))) > 0) {
		}
		errno = code;
	}
	return moved;
}

void peek_grow(struct peek *peek, int fd) {
	fcntl(peek->copy[1], F_SETPIPE_SZ, PIPE_GROWN_BYTES);
	fcntl(fd, F_SETPIPE_SZ, PIPE_GROWN_BYTES);
}
