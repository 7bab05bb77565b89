#include "relay/head.h"

#include <string.h>
#include <strings.h>

bool is_token(char c) {
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '-' || (c != '\0' && strchr("!#$%&'*+.^_`|~", c) != nullptr);
}

static bool is_space(char c) {
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

bool field_is(struct span line, const char *name) {
	if (line.size == 0 || (line.bytes[0] | 0x20) != name[0]) {
		return false;
	}
	size_t length = strlen(name);
	if (line.size <= length || strncasecmp(line.bytes, name, length) != 0) {
		return false;
	}
	while (length < line.size - 1 && is_space(line.bytes[length])) {
		length++;
	}
	return line.bytes[length] == ':';
}

struct span field_value(struct span line) {
	const char *colon = memchr(line.bytes, ':', line.size);
	span_skip(&line, colon != nullptr ? (size_t)(colon - line.bytes) + 1 : 0);
	while (line.size > 0 && is_space(line.bytes[0])) {
		span_skip(&line, 1);
	}
	while (line.size > 0 && is_space(line.bytes[line.size - 1])) {
		line.size--;
	}
	return line;
}

static void cut(struct buf *out, size_t length) {
	out->length = length;
	buf_commit(out, 0);
}

void head_remove(struct buf *out, size_t head_at, bool (*unwanted)(struct span line)) {
	char *kept = out->data + head_at;
	const char *end = out->data + out->length;
	bool dropping = false;
	for (const char *at = kept; at < end && !out->failed;) {
		const char *next = (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
		struct span line = {at, (size_t)(next - at)};
		/* An indented line continues the one above. */
		dropping = *at == ' ' || *at == '\t' ? dropping : unwanted(line);
		if (!dropping) {
			memmove(kept, line.bytes, line.size);
			kept += line.size;
		}
		at = next;
	}
	cut(out, (size_t)(kept - out->data));
}

void head_add(struct buf *out, const char *name, const char *value) {
	if (out->failed) {
		return;
	}
	cut(out, out->length - (out->data[out->length - 2] == '\r' ? 2 : 1));
	buf_add_text(out, name);
	buf_add_text(out, ": ");
	buf_add_text(out, value);
	buf_add_text(out, "\r\n\r\n");
}

static bool is_about_connection(struct span line) {
	return field_is(line, "connection") || field_is(line, "keep-alive");
}

void head_set_connection(struct buf *out, size_t head_at, const char *value) {
	head_remove(out, head_at, is_about_connection);
	head_add(out, "Connection", value);
}
