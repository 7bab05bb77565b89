/* The `logs` command: recent output, wherever it is logged, and then what follows. */
#ifndef LOG_READER_H
#define LOG_READER_H

#include "config/service.h"

struct logger;
struct log_reader;

struct log_selection {
	struct service_config *service;
	int instance; /* -1: all */
	int colour;   /* of its labels; 0: none */
};

struct log_query {
	const struct log_selection *selections;
	size_t selection_count;
	size_t lines; /* of each service's past */
	bool follow;
	/* There is more to read. It is called from the loop, and may read or destroy the reader. */
	void (*wake)(void *data);
	void *data;
	int64_t since_ms; /* 0: any time */
	bool whole_lines; /* a follower cannot take a line in parts */
};

enum log_read {
	LOG_READ_MORE,     /* read again, in a later loop turn */
	LOG_READ_WAIT,     /* read again after `wake` */
	LOG_READ_END,      /* all has been read */
	LOG_READ_TOO_SLOW, /* a follower fell too far behind; it never holds up a service */
};

[[nodiscard]] int log_reader_create(struct log_reader **reader, struct logger *logger,
                                    const struct log_query *query, struct error *error);
/* Adds a bounded batch of lines to `text`. For a follower, the last may be unfinished. */
enum log_read log_reader_read(struct log_reader *reader, struct buf *text);
void log_reader_destroy(struct log_reader *reader);

#endif
