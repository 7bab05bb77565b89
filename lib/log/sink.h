/*
 * Where lines are written, shared by all who write there. It takes one batch at a time:
 * while part of one is unsent the sink is stalled, and other output stays in its pipe.
 */
#ifndef LOG_SINK_H
#define LOG_SINK_H

#include <sys/stat.h>

#include "log/line.h"

/* How to write without blocking. */
enum sink_mode {
	SINK_REGULAR,       /* a regular file never keeps us waiting */
	SINK_OWN,           /* our own non-blocking description of a pipe, terminal or device */
	SINK_SOCKET,        /* each call says "do not wait" */
	SINK_BLOCKING_PIPE, /* it could not be opened anew: splice into it */
	SINK_BLOCKING,      /* nor could this terminal: ask before each byte */
};

/* What `log_mode` and `log_owner` ask for. */
struct file_access {
	mode_t mode; /* 0: as it is */
	uid_t uid;   /* -1: as it is */
	gid_t gid;
};

struct sink {
	struct logger *logger;
	struct sink *next; /* in its bucket */
	size_t bucket;
	unsigned references;
	int fd;      /* -1: the file could not be opened */
	int console; /* 1 or 2; 0 if it has a path */
	enum sink_mode mode;
	dev_t device;
	ino_t inode;
	uint64_t size; /* of a regular file, as of sink_prepare */
	struct file_access access;
	struct open_line open_line;
	bool colour, journal;
	bool rotates;
	bool stale;   /* the path must be opened anew before the next write */
	bool failed;  /* and the user has been told */
	bool unended; /* what it holds does not end in a newline */

	struct ev_io writable;
	struct buf unsent;
	size_t sent;
	struct capture *sender; /* whose batch that is; nullptr for our own lines */
	size_t sender_bytes;    /* the batch's size before it was formatted */
	/* That batch is out; `size` is 0 if it must be sent again. */
	void (*batch_sent)(struct capture *sender, size_t size);
	struct list waiting; /* captures */
	char path[];
};

struct sink *sink_create(struct logger *logger, const char *path);
void sink_destroy(struct sink *sink);
/* Takes over an open descriptor. */
void sink_attach(struct sink *sink, int fd, const struct stat *file);

static inline bool sink_stalled(const struct sink *sink) {
	return sink->unsent.length > 0;
}

struct style sink_style(const struct sink *sink, const struct batch *batch);
/*
 * Returns how much of `text`, in whole lines, is written or will be: all of it, unless a sink with
 * a path fails. If the sink stalls it keeps the text, and leaves other memory in its place.
 */
size_t sink_send(struct sink *sink, struct buf *text);
/* Sends more of what stalled it. Returns whether any went. */
bool sink_continue(struct sink *sink);
/* Tells the user, unless that has been done since it last worked. */
void sink_fail(struct sink *sink, const struct error *error);

#endif
