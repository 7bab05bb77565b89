#include "output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int complain(int result, const char *format, ...) {
	[[gnu::cleanup(buf_finish)]] struct buf message = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);
	fprintf(stderr, "lastcall: %s\n", message.failed ? "out of memory" : buf_text(&message));
	return result;
}

int print(int fd, struct buf *text) {
	if (text->failed) {
		return complain(RESULT_FAILED, "out of memory");
	}
	for (size_t at = 0; at < text->length;) {
		ssize_t written = write(fd, text->data + at, text->length - at);
		if (written >= 0) {
			at += (size_t)written;
		} else if (errno == EAGAIN) {
			/* Whoever shares the descriptor has made it non-blocking. */
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		} else if (errno != EINTR) {
			return complain(RESULT_FAILED, "cannot write the output: %s",
			                strerror(errno));
		}
	}
	buf_clear(text);
	return RESULT_OK;
}
