#include "log/sink.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "os/fd.h"
#include "os/loop.h"

/* Then the loop gets a turn. */
constexpr int WRITES_MAX = 256;

static void on_writable(struct ev_loop *loop, struct ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	sink_continue(CONTAINER_OF(watcher, struct sink, writable));
}

struct sink *sink_create(struct logger *logger, const char *path) {
	size_t size = strlen(path) + 1;
	struct sink *sink = calloc(1, sizeof(*sink) + size);
	if (sink != nullptr) {
		sink->logger = logger;
		sink->fd = -1;
		sink->access = (struct file_access){.uid = (uid_t)-1, .gid = (gid_t)-1};
		memcpy(sink->path, path, size);
		list_init(&sink->waiting);
		ev_init(&sink->writable, on_writable);
	}
	return sink;
}

void sink_destroy(struct sink *sink) {
	ev_io_stop(sink->logger->loop, &sink->writable);
	if (sink->console == 0 || sink->fd != sink->console) {
		fd_close(&sink->fd);
	}
	buf_finish(&sink->unsent);
	free(sink);
}

/*
 * Ends a regular file at `size`. The console's description may lack O_APPEND, and its position must
 * never lie past the end: being killed then would leave a hole.
 */
static bool cut(struct sink *sink, uint64_t size) {
	bool done = lseek(sink->fd, (off_t)size, SEEK_SET) >= 0 &&
	            ftruncate(sink->fd, (off_t)size) == 0;
	return lseek(sink->fd, 0, SEEK_END) >= 0 && done;
}

/* Takes back the write during which the last supervisor was killed. Its batch comes again. */
static void mend(struct sink *sink) {
	struct pending_write *found = &sink->logger->pipes.found;
	if (found->size > 0 && found->device == sink->device && found->inode == sink->inode) {
		if (sink->size > found->offset && sink->size < found->offset + found->size) {
			sink->unended = !cut(sink, found->offset);
		}
		found->size = 0;
	}
}

void sink_attach(struct sink *sink, int fd, const struct stat *file) {
	sink->fd = fd;
	sink->device = file->st_dev;
	sink->inode = file->st_ino;
	sink->size = (uint64_t)file->st_size;
	sink->mode = S_ISREG(file->st_mode) ? SINK_REGULAR : SINK_OWN;
	sink->stale = sink->unended = false;
	if (sink->mode == SINK_REGULAR) {
		mend(sink);
	}
}

void sink_fail(struct sink *sink, const struct error *error) {
	if (sink->failed) {
		return;
	}
	sink->failed = true;
	if (sink->console == 0) {
		logger_warn(sink->logger,
		            "log file %s: %s; its output goes to the console until it works again",
		            sink->path, error->text);
	} else if (sink != sink->logger->consoles[1]) {
		logger_warn(sink->logger, "standard output: %s; console output is dropped",
		            error->text);
	}
}

struct style sink_style(const struct sink *sink, const struct batch *batch) {
	const struct logger *logger = sink->logger;
	return (struct style){
		.format = stream_target(batch->service, batch->stream)->format,
		.label_width = logger->label_width,
		.colour = sink->colour ? colours_find(&logger->colours, batch->service->name) : 0,
		.journal = sink->journal,
	};
}

static ssize_t write_once(struct sink *sink, const char *bytes, size_t size) {
	if (sink->mode != SINK_REGULAR && size > PIPE_BUF) {
		/* A pipe takes this much whole or not at all, whoever else writes to it. */
		size = whole_lines(bytes, PIPE_BUF);
		size = size > 0 ? size : PIPE_BUF;
	}
	switch (sink->mode) {
	case SINK_SOCKET:
		return send(sink->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	case SINK_BLOCKING_PIPE:
		return peek_write(&sink->logger->peek, sink->fd, bytes, size);
	case SINK_BLOCKING:
		if (poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, 0) <= 0) {
			errno = EAGAIN;
			return -1;
		}
		return write(sink->fd, bytes, 1);
	case SINK_REGULAR:
	case SINK_OWN:
		break;
	}
	return write(sink->fd, bytes, size);
}

static void note_unended(struct sink *sink, bool unended) {
	if (sink->console > 0) {
		sink->logger->pipes.pending->unended[sink->console - 1] = unended;
	}
}

/* Writes from `sent` on. Returns 0, -EAGAIN, or what went wrong. */
static int write_rest(struct sink *sink, const struct buf *text) {
	for (unsigned count = 0; sink->sent < text->length; count++) {
		if (count == WRITES_MAX) {
			return -EAGAIN;
		}
		ssize_t written =
			TEMP_FAILURE_RETRY(sink->unended ? write_once(sink, "\n", 1)
		                                         : write_once(sink, text->data + sink->sent,
		                                                      text->length - sink->sent));
		if (written <= 0) {
			return written < 0 ? -errno : -EIO;
		}
		sink->logger->sent_bytes += (size_t)written;
		if (sink->unended) {
			sink->unended = false;
			sink->size++;
		} else {
			sink->sent += (size_t)written;
		}
		note_unended(sink, sink->sent > 0 && text->data[sink->sent - 1] != '\n');
	}
	sink->unended = text->data[text->length - 1] != '\n';
	return 0;
}

static int write_regular(struct sink *sink, const struct buf *text) {
	volatile struct pending_write *pending = sink->logger->pipes.pending;
	pending->size = 0;
	pending->device = sink->device;
	pending->inode = sink->inode;
	pending->offset = sink->size + sink->unended;
	pending->size = (uint32_t)text->length;
	int result = write_rest(sink, text);
	size_t whole = whole_lines(text->data, sink->sent);
	if (result < 0 && whole < sink->sent && cut(sink, sink->size + whole)) {
		sink->sent = whole;
	}
	pending->size = 0;
	return result;
}

/* Returns how much of the text needs no second try. */
static size_t conclude(struct sink *sink, const struct buf *text, int result) {
	if (result == 0) {
		if (sink->failed && sink->console == 0) {
			logger_warn(sink->logger, "log file %s works again", sink->path);
		}
		sink->failed = false;
		return text->length;
	}
	struct error error;
	error_system(&error, -result, "cannot write it");
	sink_fail(sink, &error);
	size_t whole = whole_lines(text->data, sink->sent);
	sink->unended |= whole < sink->sent;
	/* Past the console there is nowhere to go, and services must not hang on a closed one. */
	return sink->console > 0 ? text->length : whole;
}

static void swap(struct buf *a, struct buf *b) {
	struct buf kept = *a;
	*a = *b;
	*b = kept;
}

size_t sink_send(struct sink *sink, struct buf *text) {
	sink->sent = 0;
	sink->open_line = (struct open_line){0};
	int result =
		sink->mode == SINK_REGULAR ? write_regular(sink, text) : write_rest(sink, text);
	if (result != -EAGAIN || sink->mode == SINK_REGULAR) {
		return conclude(sink, text, result);
	}
	swap(&sink->unsent, text);
	sink->logger->stalled_count++;
	ev_io_set(&sink->writable, sink->fd, EV_WRITE);
	ev_io_start(sink->logger->loop, &sink->writable);
	return sink->unsent.length;
}

bool sink_continue(struct sink *sink) {
	if (!sink_stalled(sink)) {
		return false;
	}
	struct logger *logger = sink->logger;
	size_t before = sink->sent;
	int result = write_rest(sink, &sink->unsent);
	if (result == -EAGAIN) {
		return sink->sent > before;
	}
	ev_io_stop(logger->loop, &sink->writable);
	logger->stalled_count--;
	struct buf text = {0};
	swap(&sink->unsent, &text);
	bool done = conclude(sink, &text, result) == text.length;
	if (logger->formatted.data == nullptr) {
		swap(&logger->formatted, &text);
	}
	buf_finish(&text);

	for (struct list *link = nullptr; (link = list_shift(&sink->waiting)) != nullptr;) {
		list_append(&logger->ready, link);
	}
	struct capture *sender = sink->sender;
	sink->sender = nullptr;
	if (sender != nullptr) {
		sink->batch_sent(sender, done ? sink->sender_bytes : 0);
	}
	logger_wake(logger);
	return true;
}
