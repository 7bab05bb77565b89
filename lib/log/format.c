#include "log/format.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define JSON_START "{\"time\":\""
#define JSON_SERVICE "\",\"service\":\""
#define JSON_INSTANCE "\",\"instance\":"
/* Room for all that comes before a message. Service names need no escapes. */
constexpr int HEAD_MAX = 2 * SERVICE_NAME_MAX + 128;
constexpr int LABEL_WIDTH_MAX = SERVICE_NAME_MAX + 8;
/* Short heads are copied with this fixed size, which takes two instructions and no call. */
constexpr int HEAD_SHORT = 32;

const struct log_target *stream_target(const struct service_config *service, enum stream stream) {
	bool apart = stream == STREAM_STDERR && service->log_stderr.kind != LOG_KIND_WITH_STDOUT;
	return apart ? &service->log_stderr : &service->log;
}

bool streams_alike(const struct service_config *service) {
	const struct log_target *out = &service->log;
	const struct log_target *err = stream_target(service, STREAM_STDERR);
	return out->kind == err->kind && out->format == err->format &&
	       (out->kind != LOG_KIND_FILE || strcmp(out->path, err->path) == 0);
}

size_t label_width(const struct service_config *service) {
	int number =
		service->instances > 1 ? snprintf(nullptr, 0, ":%u", service->instances - 1) : 0;
	return strlen(service->name) + (size_t)number;
}

void format_label(struct buf *text, const char *name, int instance, const struct style *style) {
	if (style->colour != 0) {
		buf_printf(text, "\033[%dm", style->colour);
	}
	size_t start = text->length;
	buf_add_text(text, name);
	if (instance >= 0) {
		buf_add_char(text, ':');
		buf_add_number(text, instance);
	}
	for (size_t width = text->length - start;
	     width < style->label_width && width < LABEL_WIDTH_MAX; width++) {
		buf_add_char(text, ' ');
	}
	buf_add_text(text, style->colour != 0 ? " |\033[0m " : " | ");
}

static void add_head(struct buf *text, const struct batch *batch, const struct style *style) {
	const struct service_config *service = batch->service;
	if (style->format == LOG_FORMAT_JSON) {
		buf_add_text(text, JSON_START);
		buf_add_time(text, batch->time_ms);
		buf_printf(text,
		           JSON_SERVICE "%s" JSON_INSTANCE "%u,\"stream\":\"%s\",\"message\":",
		           service->name, batch->instance,
		           batch->stream == STREAM_STDERR ? "stderr" : "stdout");
		return;
	}
	if (style->format == LOG_FORMAT_PREFIX || style->labelled) {
		bool numbered = service->instances > 1 || batch->instance > 0;
		format_label(text, service->name, numbered ? (int)batch->instance : -1, style);
	}
	if (style->format == LOG_FORMAT_TIMESTAMP) {
		buf_add_time(text, batch->time_ms);
		buf_add_char(text, ' ');
	}
}

/* With its newline; 0 if no line that may be logged starts here. */
static size_t line_size(const struct batch *batch, size_t at) {
	size_t rest = batch->size - at;
	const char *start = batch->bytes + at;
	const char *end = memchr(start, '\n', rest <= LOG_LINE_MAX ? rest : LOG_LINE_MAX + 1);
	return end != nullptr ? (size_t)(end - start) + 1 : 0;
}

/* A terminal's CRs are at the two ends of a line by now. */
static void trim_returns(const char **line, size_t *size) {
	while (*size > 0 && (*line)[*size - 1] == '\r') {
		--*size;
	}
	for (; *size > 0 && **line == '\r'; --*size) {
		++*line;
	}
}

static size_t priority_size(const char *line, size_t size) {
	return size >= 3 && line[0] == '<' && line[1] >= '0' && line[1] <= '7' && line[2] == '>'
	               ? 3
	               : 0;
}

/* For lines that are not simply copied. */
static size_t add_changed_lines(struct buf *text, const struct batch *batch,
                                const struct style *style, const char *head, size_t head_size,
                                size_t room) {
	size_t start = text->length;
	size_t at = 0;
	for (size_t size = 0; (size = line_size(batch, at)) > 0 && !text->failed; at += size) {
		size_t before = text->length;
		const char *line = batch->bytes + at;
		size_t length = size - 1;
		if (batch->service->tty) {
			trim_returns(&line, &length);
		}
		size_t priority = style->journal ? priority_size(line, length) : 0;
		if (priority > 0) {
			buf_add(text, line, priority);
		}
		buf_add(text, head, head_size);
		if (style->format == LOG_FORMAT_JSON) {
			buf_add_json(text, line + priority, length - priority);
			buf_add(text, "}\n", 2);
		} else {
			buf_add(text, line + priority, length - priority);
			buf_add_char(text, '\n');
		}
		if (at > 0 && text->length - start > room) {
			text->length = before;
			buf_commit(text, 0);
			break;
		}
	}
	return at;
}

static size_t add_text_lines(struct buf *text, const struct batch *batch, const char *head,
                             size_t head_size, size_t room) {
	size_t start = text->length;
	size_t at = 0;
	for (size_t size = 0; (size = line_size(batch, at)) > 0; at += size) {
		size_t needed = head_size + size;
		if (at > 0 && text->length - start + needed > room) {
			break;
		}
		if (needed + HEAD_SHORT >= text->capacity - text->length &&
		    buf_reserve(text, needed + HEAD_SHORT) == nullptr) {
			break;
		}
		char *out = text->data + text->length;
		if (head_size <= HEAD_SHORT) {
			memcpy(out, head, HEAD_SHORT);
		} else {
			memcpy(out, head, head_size);
		}
		memcpy(out + head_size, batch->bytes + at, size);
		text->length += needed;
	}
	buf_commit(text, 0);
	return at;
}

size_t format_lines(struct buf *text, const struct batch *batch, const struct style *style,
                    size_t room) {
	/* The head is the same for every line, so it is made once, at the end of `text`. */
	char head[HEAD_MAX] = {0};
	size_t start = text->length;
	add_head(text, batch, style);
	size_t head_size = text->length - start;
	if (text->failed) {
		return 0;
	}
	memcpy(head, buf_text(text) + start, head_size);
	text->length = start;
	return style->format == LOG_FORMAT_JSON || style->journal || batch->service->tty
	               ? add_changed_lines(text, batch, style, head, head_size, room)
	               : add_text_lines(text, batch, head, head_size, room);
}

void format_part(struct buf *text, const struct batch *batch, const struct style *style) {
	if (style != nullptr) {
		add_head(text, batch, style);
	}
	for (size_t at = 0; at < batch->size;) {
		const char *bytes = batch->bytes + at;
		const char *skipped =
			batch->service->tty ? memchr(bytes, '\r', batch->size - at) : nullptr;
		size_t size = skipped != nullptr ? (size_t)(skipped - bytes) : batch->size - at;
		buf_add(text, bytes, size);
		at += size + 1;
	}
}

struct scan {
	const char *at, *end;
};

static bool skip(struct scan *scan, const char *text) {
	size_t size = strlen(text);
	if ((size_t)(scan->end - scan->at) < size || memcmp(scan->at, text, size) != 0) {
		return false;
	}
	scan->at += size;
	return true;
}

static unsigned take_number(struct scan *scan) {
	unsigned number = 0;
	for (; scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9'; scan->at++) {
		number = number * 10 + (unsigned)(*scan->at - '0');
	}
	return number;
}

static const char *take_time(struct scan *scan) {
	const char *time = scan->at;
	if ((size_t)(scan->end - time) < TIME_LENGTH || time[4] != '-' || time[10] != 'T' ||
	    time[19] != '.' || time[TIME_LENGTH - 1] != 'Z') {
		return nullptr;
	}
	scan->at += TIME_LENGTH;
	return time;
}

static void take_name(struct scan *scan, struct line_head *head) {
	head->name = scan->at;
	while (scan->at < scan->end && *scan->at != ':' && *scan->at != ' ' && *scan->at != '"') {
		scan->at++;
	}
	head->name_length = (size_t)(scan->at - head->name);
}

struct line_head format_read(enum log_format format, const char *line, size_t size) {
	struct scan scan = {line, line + size};
	struct line_head head = {0};
	if (format == LOG_FORMAT_TIMESTAMP) {
		head.time = take_time(&scan);
	} else if (format == LOG_FORMAT_PREFIX) {
		take_name(&scan, &head);
		head.instance = skip(&scan, ":") ? take_number(&scan) : 0;
		head.name_length *= skip(&scan, " ");
	} else if (format == LOG_FORMAT_JSON && skip(&scan, JSON_START) &&
	           (head.time = take_time(&scan)) != nullptr && skip(&scan, JSON_SERVICE)) {
		take_name(&scan, &head);
		head.name_length *= skip(&scan, JSON_INSTANCE);
		head.instance = take_number(&scan);
	}
	return head;
}

int64_t format_read_time(const char *time) {
	int parts[7];
	struct scan scan = {time, time + TIME_LENGTH};
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		parts[i] = (int)(take_number(&scan) % 10000);
		scan.at += scan.at < scan.end;
	}
	struct tm date = {
		.tm_year = parts[0] - 1900,
		.tm_mon = parts[1] - 1,
		.tm_mday = parts[2],
		.tm_hour = parts[3],
		.tm_min = parts[4],
		.tm_sec = parts[5],
	};
	return (int64_t)timegm(&date) * 1000 + parts[6];
}

size_t whole_lines(const char *bytes, size_t size) {
	const char *last = memrchr(bytes, '\n', size);
	return last != nullptr ? (size_t)(last - bytes) + 1 : 0;
}

size_t last_lines(const char *bytes, size_t size, size_t *count) {
	for (; size > 0 && *count > 0; --*count) {
		size = whole_lines(bytes, size - 1);
	}
	return size;
}
