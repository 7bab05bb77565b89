#include "relay/framer.h"

#include <string.h>

#include "relay/lines.h"

static bool has_no_body(const struct framer *framer) {
	unsigned status = framer->parser.status_code;
	return framer->parser.type == HTTP_RESPONSE &&
	       (status < 200 || status == 204 || status == 304 || framer->method == METHOD_HEAD ||
	        (framer->method == METHOD_CONNECT && status < 300));
}

static int on_headers_complete(llhttp_t *parser) {
	struct framer *framer = CONTAINER_OF(parser, struct framer, parser);
	bool sized = parser->flags & F_CONTENT_LENGTH;
	framer->chunked = parser->flags & F_CHUNKED;
	framer->upgrade = parser->flags & F_UPGRADE;
	framer->says_keep_alive = parser->flags & F_CONNECTION_KEEP_ALIVE;
	framer->keep_alive = !(parser->flags & F_CONNECTION_CLOSE) &&
	                     (parser->http_minor > 0 || framer->says_keep_alive);
	if (has_no_body(framer)) {
		return 1;
	}
	/* Servers disagree on where such a body ends, which is how requests are smuggled. */
	bool request = parser->type == HTTP_REQUEST;
	if (framer->encoded &&
	    (sized || (request && (!framer->chunked || parser->http_minor == 0)))) {
		framer->fault = "its Transfer-Encoding leaves the end of its body in doubt";
		return -1;
	}
	if (framer->chunked) {
		framer->phase = FRAMER_CHUNK_SIZE;
	} else if (sized || request) {
		framer->phase = FRAMER_DATA;
		framer->data_left = parser->content_length;
	} else {
		framer->phase = FRAMER_UNTIL_CLOSE;
		framer->keep_alive = false;
	}
	return 0;
}

static int on_chunk_header(llhttp_t *parser) {
	struct framer *framer = CONTAINER_OF(parser, struct framer, parser);
	framer->data_left = parser->content_length;
	framer->phase = framer->data_left > 0 ? FRAMER_DATA : FRAMER_TRAILERS;
	return 0;
}

static int on_message_complete(llhttp_t *parser) {
	CONTAINER_OF(parser, struct framer, parser)->phase = FRAMER_DONE;
	return 0;
}

void framer_init(struct framer *framer, llhttp_type_t type) {
	static const llhttp_settings_t settings = {
		.on_headers_complete = on_headers_complete,
		.on_chunk_header = on_chunk_header,
		.on_message_complete = on_message_complete,
	};
	*framer = (struct framer){0};
	llhttp_init(&framer->parser, type, &settings);
}

void framer_finish(struct framer *framer) {
	buf_finish(&framer->line);
	buf_finish(&framer->head);
}

static bool is_request(const struct framer *framer) {
	return framer->parser.type == HTTP_REQUEST;
}

/* The line comes without its LF, and is added to `to` with CRLF. */
static bool pass_line(struct framer *framer, struct span line, struct buf *to) {
	if (line.size > 0 && line.bytes[line.size - 1] == '\r') {
		line.size--;
	} else if (is_request(framer) && !framer_in_head(framer)) {
		return line_refuse(framer, "a line of its chunked body ends without CR");
	}
	if (framer->phase == FRAMER_START && line.size == 0) {
		return true;
	}
	if (framer->phase == FRAMER_CHUNK_END) {
		framer->phase = FRAMER_CHUNK_SIZE;
		line_add(to, line);
		return line.size == 0 ? line_parse(framer, "\r\n", 2)
		                      : line_refuse(framer, "a chunk is longer than it says");
	}
	return is_request(framer) ? request_take_line(framer, line, to)
	                          : response_take_line(framer, line, to);
}

/* Another protocol, such as TLS, may have no line end to wait for. */
static bool can_start(const struct framer *framer, char first) {
	return first == '\r' || first == '\n' ||
	       (is_request(framer) ? is_token(first) : (first | 0x20) == 'h');
}

static enum framer_event take_line(struct framer *framer, struct span *input, struct buf *to) {
	if (framer_idle(framer) && !can_start(framer, input->bytes[0])) {
		framer->fault = "it is not HTTP";
		return FRAMER_MALFORMED;
	}
	const char *end = memchr(input->bytes, '\n', input->size);
	struct span line = {input->bytes,
	                    end != nullptr ? (size_t)(end - input->bytes) + 1 : input->size};
	framer->line_bytes += line.size;
	if (framer->line_bytes >
	    (is_request(framer) ? REQUEST_HEAD_MAX_BYTES : RESPONSE_HEAD_MAX_BYTES)) {
		framer->fault = is_request(framer) ? "its headers are over 64 KiB"
		                                   : "its headers are over 300 KiB";
		return FRAMER_TOO_LARGE;
	}
	span_skip(input, line.size);
	if (end == nullptr || framer->line.length > 0) {
		buf_add(&framer->line, line.bytes, line.size);
		if (framer->line.failed || end == nullptr) {
			return framer->line.failed ? FRAMER_NO_MEMORY : FRAMER_PAUSED;
		}
		line = (struct span){framer->line.data, framer->line.length};
	}
	line.size--;
	size_t start = to->length;
	bool good = pass_line(framer, line, to);
	if (framer->line.data != nullptr) {
		buf_finish(&framer->line);
	}
	if (!good) {
		to->length = start < to->length ? start : to->length;
		buf_commit(to, 0);
		line_refuse(framer, "it is malformed");
		return FRAMER_MALFORMED;
	}
	return to->failed ? FRAMER_NO_MEMORY : FRAMER_PAUSED;
}

/* The head is built in the output, and only moves to a buffer of its own if it is unfinished. */
static enum framer_event take_head(struct framer *framer, struct span *input, struct buf *out) {
	struct buf *to = framer->head.length > 0 ? &framer->head : out;
	size_t start = out->length;
	framer->head_at = to == out ? start : 0;
	enum framer_event event = FRAMER_PAUSED;
	while (event == FRAMER_PAUSED && input->size > 0 && framer_in_head(framer)) {
		event = take_line(framer, input, to);
	}
	if (event == FRAMER_PAUSED && !framer_in_head(framer)) {
		if (to != out) {
			buf_add(out, framer->head.data, framer->head.length);
			buf_finish(&framer->head);
		}
		framer->head_at = start;
		framer->line_bytes = 0;
		return out->failed ? FRAMER_NO_MEMORY : FRAMER_HEAD;
	}
	if (event != FRAMER_PAUSED) {
		/* Even if llhttp took it for complete, this head has not been passed on. */
		framer->phase = FRAMER_FIELDS;
	}
	if (out->length > start) {
		buf_add(&framer->head, out->data + start, out->length - start);
		out->length = start;
		buf_commit(out, 0);
	}
	return framer->head.failed ? FRAMER_NO_MEMORY : event;
}

void framer_skip(struct framer *framer, size_t size) {
	/* llhttp counts a body's bytes without reading them, so these stand in for any. */
	static char unread[65536];
	if (framer->phase != FRAMER_DATA) {
		return;
	}
	framer->data_left -= size;
	framer->line_bytes = 0;
	if (framer->data_left == 0 && framer->chunked) {
		framer->phase = FRAMER_CHUNK_END;
	}
	for (size_t part = 0; size > 0; size -= part) {
		part = size < sizeof(unread) ? size : sizeof(unread);
		line_parse(framer, unread, part);
	}
}

static enum framer_event take_data(struct framer *framer, struct span *input, struct buf *out) {
	uint64_t left = framer_data_left(framer);
	size_t size = input->size < left ? input->size : (size_t)left;
	if (!framer->without_data) {
		buf_add(out, input->bytes, size);
	}
	framer_skip(framer, size);
	span_skip(input, size);
	return out->failed ? FRAMER_NO_MEMORY : FRAMER_PAUSED;
}

enum framer_event framer_feed(struct framer *framer, struct span *input, struct buf *out) {
	enum framer_event event = FRAMER_PAUSED;
	while (event == FRAMER_PAUSED && input->size > 0 && framer->phase != FRAMER_DONE) {
		if (framer_in_head(framer)) {
			event = take_head(framer, input, out);
		} else if (framer_data_left(framer) > 0) {
			event = take_data(framer, input, out);
		} else {
			event = take_line(framer, input, out);
		}
	}
	return event;
}
