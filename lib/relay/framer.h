/*
 * Copies one HTTP/1 message and finds where its head and its body end. It makes no system call.
 *
 * llhttp decides the framing. It is shown whole lines, so how the input was split cannot matter.
 * Requests are held to the standard, as two readings of one are how requests are smuggled.
 * Responses may be as untidy as browsers allow, and are passed on with their framing made plain.
 */
#ifndef RELAY_FRAMER_H
#define RELAY_FRAMER_H

#include <llhttp.h>

#include "relay/head.h"

/* The most for a head, for trailers, or for the line before a chunk. The second is curl's. */
constexpr size_t REQUEST_HEAD_MAX_BYTES = 65536;
constexpr size_t RESPONSE_HEAD_MAX_BYTES = (size_t)300 * 1024;

enum framer_phase : uint8_t {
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

enum method : uint8_t {
	METHOD_UNKNOWN,
	METHOD_IDEMPOTENT,
	METHOD_HEAD,
	METHOD_WRITE, /* POST or PATCH */
	METHOD_CONNECT,
};

struct framer {
	llhttp_t parser;
	struct buf line, head; /* unfinished ones; a head that arrives whole needs neither */
	const char *fault;     /* what is wrong with the message */
	uint64_t data_left;    /* in a response's head, its Content-Length */
	size_t head_at;
	size_t line_bytes; /* counted against the most for a head */
	enum framer_phase phase;
	enum method method; /* of a response: set it to that of the request */
	uint8_t forwarding; /* the kinds of forwarding header in a request */
	bool untrusted;     /* set by the caller, for a request */
	bool without_data;  /* set by the caller: the body's data is not output */
	bool sized, encoded, chunked, expects, has_host;
	bool after_framing_field;
	bool keep_alive, says_keep_alive, upgrade;
};

/* The framer must stay where it is. */
void framer_init(struct framer *framer, llhttp_type_t type);
void framer_finish(struct framer *framer);
/* Moves input to `out` until there is something to tell. A bad line or head is not output. */
enum framer_event framer_feed(struct framer *framer, struct span *input, struct buf *out);
/* Counts body data that was passed on unseen: at most framer_data_left. */
void framer_skip(struct framer *framer, size_t size);

static inline uint64_t framer_data_left(const struct framer *framer) {
	return framer->phase == FRAMER_DATA          ? framer->data_left
	       : framer->phase == FRAMER_UNTIL_CLOSE ? UINT64_MAX
	                                             : 0;
}

static inline bool framer_in_head(const struct framer *framer) {
	return framer->phase == FRAMER_START || framer->phase == FRAMER_FIELDS;
}

/* No byte of the message has come. */
static inline bool framer_idle(const struct framer *framer) {
	return framer->phase == FRAMER_START && framer->line.length == 0;
}

#endif
