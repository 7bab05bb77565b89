/* Edits the head of an HTTP message that is at the end of a buffer, from `head_at` on. */
#ifndef RELAY_HEAD_H
#define RELAY_HEAD_H

#include "base/buf.h"

/* Input; whoever takes from it moves it forward. */
struct span {
	const char *bytes;
	size_t size;
};

static inline void span_skip(struct span *span, size_t size) {
	span->bytes += size;
	span->size -= size;
}

bool is_token(char c);
/* Whether the line is a field of this name, which is given in lower case. */
bool field_is(struct span line, const char *name);
/* What follows the colon, without the space around it. */
struct span field_value(struct span line);

void head_remove(struct buf *out, size_t head_at, bool (*unwanted)(struct span line));
void head_add(struct buf *out, const char *name, const char *value);
/* Replaces what the head says about its connection. */
void head_set_connection(struct buf *out, size_t head_at, const char *value);

#endif
