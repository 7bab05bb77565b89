/*
 * Copies one HTTP/1 message and finds where its head and its body end. It makes no system call.
 *
 * llhttp decides the framing. It is shown whole lines, exactly as they are passed on, so the next
 * hop cannot read a line end differently, and how the input was split cannot matter.
 */
#ifndef RELAY_FRAMER_H
#define RELAY_FRAMER_H

#include <llhttp.h>

#include "base/buf.h"

/* The most for a head, for trailers, or for the line before a chunk. */
constexpr int HEAD_MAX_BYTES = 65536;

/* Input; whoever takes from it moves it forward. */
struct span {
	const char *bytes;
	size_t size;
};

enum framer_phase {
	FRAMER_START,
	FRAMER_FIELDS,
	FRAMER_DATA,
	FRAMER_CHUNK_SIZE,
	FRAMER_CHUNK_END,
	FRAMER_TRAILERS,
	FRAMER_UNTIL_CLOSE,
	FRAMER_DONE,
};

enum framer_event {
	FRAMER_PAUSED, /* the input or the message has ended */
	FRAMER_HEAD,   /* the output ends in a whole head, from `head_at`, which may be edited */
	FRAMER_MALFORMED,
	FRAMER_TOO_LARGE,
	FRAMER_NO_MEMORY,
};

enum method {
	METHOD_OTHER,
	METHOD_HEAD,
	METHOD_CONNECT,
};

struct framer {
	llhttp_t parser;
	struct buf line, head; /* unfinished ones; a head that arrives whole needs neither */
	uint64_t data_left;
	size_t head_at;
	size_t line_bytes;    /* counted against HEAD_MAX_BYTES */
	size_t forwarded_end; /* in the head, where the last X-Forwarded-For ends; or 0 */
	enum framer_phase phase;
	enum method method; /* of a response: set it to that of the request */
	bool encoded, chunked, expects;
	bool keep_alive, says_keep_alive, upgrade;
};

/* The framer must stay where it is. */
void framer_init(struct framer *framer, llhttp_type_t type);
void framer_finish(struct framer *framer);
/* Moves input to `out` until there is something to tell. No part of a bad line or head is output.
 */
enum framer_event framer_feed(struct framer *framer, struct span *input, struct buf *out);

/* Whether the header line starts with this name, which ends in its colon. */
bool field_is(struct span line, const char *name);

static inline void span_skip(struct span *span, size_t size) {
	span->bytes += size;
	span->size -= size;
}

static inline bool framer_in_head(const struct framer *framer) {
	return framer->phase == FRAMER_START || framer->phase == FRAMER_FIELDS;
}

#endif
