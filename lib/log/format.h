/* The four line formats: writing them, and telling whose a written line is. */
#ifndef LOG_FORMAT_H
#define LOG_FORMAT_H

#include "config/service.h"

/* A longer line is split. The newline does not count. */
constexpr size_t LOG_LINE_MAX = (size_t)64 * 1024;

enum stream {
	STREAM_STDOUT,
	STREAM_STDERR,
};

/* Output of one instance, as it wrote it. */
struct batch {
	const struct service_config *service;
	unsigned instance;
	enum stream stream;
	int64_t time_ms; /* on the wall clock */
	const char *bytes;
	size_t size;
};

struct style {
	enum log_format format;
	size_t label_width;
	int colour;    /* of the label; 0: none */
	bool journal;  /* a line's priority, such as <3>, is moved to the front */
	bool labelled; /* adds the prefix to formats that do not name the service */
};

const struct log_target *stream_target(const struct service_config *service, enum stream stream);
/* Whether stdout and stderr go to the same target in the same format. */
bool streams_alike(const struct service_config *service);

static inline bool target_captured(const struct log_target *target) {
	return target->kind == LOG_KIND_CONSOLE || target->kind == LOG_KIND_FILE;
}

static inline bool format_has_time(enum log_format format) {
	return format == LOG_FORMAT_TIMESTAMP || format == LOG_FORMAT_JSON;
}

static inline bool format_names_service(enum log_format format) {
	return format == LOG_FORMAT_PREFIX || format == LOG_FORMAT_JSON;
}

/*
 * Adds the batch's first line, and as many more as keep the addition within `room` bytes. It stops
 * before a line that is unfinished or too long. Returns how much of the batch that was.
 */
size_t format_lines(struct buf *text, const struct batch *batch, const struct style *style,
                    size_t room);
/* Adds a part of a line as it is, after a head if there is a `style`, which is not JSON. */
void format_part(struct buf *text, const struct batch *batch, const struct style *style);
/* Of the widest of its labels. */
size_t label_width(const struct service_config *service);
/* Adds a label, and what parts it from the line. */
void format_label(struct buf *text, const char *name, int instance, const struct style *style);

constexpr size_t TIME_LENGTH = sizeof("2000-01-01T00:00:00.000Z") - 1;

/* What the head of a written line says. It points into the line. */
struct line_head {
	const char *time; /* nullptr: none */
	const char *name;
	size_t name_length; /* 0: none */
	unsigned instance;
};

struct line_head format_read(enum log_format format, const char *line, size_t size);
/* In milliseconds since 1970. */
int64_t format_read_time(const char *time);

/* Where the last `*count` lines start. It takes the lines it found off `*count`. */
size_t last_lines(const char *bytes, size_t size, size_t *count);
/* The size of the whole lines at the start. */
size_t whole_lines(const char *bytes, size_t size);

#endif
