#include "relay/framer.h"

#include <string.h>
#include <strings.h>

#define VERSION_PREFIX "HTTP/1."
#define VERSION_BYTES (sizeof("HTTP/1.1") - 1)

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

static bool parse(struct framer *framer, const char *bytes, size_t size) {
	llhttp_errno_t result = llhttp_execute(&framer->parser, bytes, size);
	return result == HPE_OK || result == HPE_PAUSED_UPGRADE;
}

static bool starts_with(struct span line, const char *text) {
	return line.size >= strlen(text) && memcmp(line.bytes, text, strlen(text)) == 0;
}

bool field_is(struct span line, const char *name) {
	size_t length = strlen(name);
	return line.size >= length && line.bytes[length - 1] == ':' &&
	       strncasecmp(line.bytes, name, length) == 0;
}

static bool is_token(char c) {
	return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') ||
	       (c != '\0' && strchr("!#$%&'*+-.^_`|~", c) != nullptr);
}

static bool is_visible(char c) {
	return (unsigned char)c > ' ' && c != 0x7f;
}

/* Skips one or more characters of a kind, and the separator after them. */
static bool skip_word(struct span *line, bool (*belongs)(char), char separator) {
	size_t length = 0;
	while (length < line->size && belongs(line->bytes[length])) {
		length++;
	}
	if (length == 0 || length == line->size || line->bytes[length] != separator) {
		return false;
	}
	span_skip(line, length + 1);
	return true;
}

/* Which methods and targets exist is for the service to say, so llhttp is shown stand-ins. */
static bool parse_request_line(struct framer *framer, struct span line) {
	static const char stand_in[] = "PUT / ";
	framer->method = starts_with(line, "HEAD ")      ? METHOD_HEAD
	                 : starts_with(line, "CONNECT ") ? METHOD_CONNECT
	                                                 : METHOD_OTHER;
	return skip_word(&line, is_token, ' ') && skip_word(&line, is_visible, ' ') &&
	       line.size == VERSION_BYTES + 2 && starts_with(line, VERSION_PREFIX) &&
	       parse(framer, stand_in, sizeof(stand_in) - 1) &&
	       parse(framer, line.bytes, line.size);
}

/* Some versions of llhttp let folded lines, and spaces before the colon, pass. */
static bool parse_field(struct framer *framer, struct span line) {
	struct span value = line;
	return (line.size == 2 || skip_word(&value, is_token, ':')) &&
	       parse(framer, line.bytes, line.size);
}

/* The line ends in CRLF. */
static bool parse_line(struct framer *framer, struct span line) {
	switch (framer->phase) {
	case FRAMER_START:
		framer->phase = FRAMER_FIELDS;
		return framer->parser.type == HTTP_REQUEST
		               ? parse_request_line(framer, line)
		               : starts_with(line, VERSION_PREFIX) &&
		                         parse(framer, line.bytes, line.size);
	case FRAMER_FIELDS:
		framer->encoded |= field_is(line, "transfer-encoding:");
		framer->expects |= field_is(line, "expect:");
		return parse_field(framer, line) &&
		       (line.size > 2 || framer->phase != FRAMER_FIELDS);
	case FRAMER_CHUNK_SIZE:
		return parse(framer, line.bytes, line.size) && framer->phase != FRAMER_CHUNK_SIZE;
	case FRAMER_CHUNK_END:
		framer->phase = FRAMER_CHUNK_SIZE;
		return line.size == 2 && parse(framer, line.bytes, line.size);
	case FRAMER_TRAILERS:
		return parse_field(framer, line);
	case FRAMER_DATA:
	case FRAMER_UNTIL_CLOSE:
	case FRAMER_DONE:
		break;
	}
	return false;
}

static bool is_left_out(const struct framer *framer, struct span line) {
	if (framer->phase == FRAMER_START) {
		return line.size == 0;
	}
	/* A server that merges trailers into the head must not find these there. */
	if (framer->phase == FRAMER_TRAILERS &&
	    (field_is(line, "content-length:") || field_is(line, "transfer-encoding:") ||
	     field_is(line, "connection:") || field_is(line, "x-forwarded-for:"))) {
		return true;
	}
	/* llhttp takes this for Connection, and servers do not. */
	return (framer->phase == FRAMER_FIELDS || framer->phase == FRAMER_TRAILERS) &&
	       field_is(line, "proxy-connection:");
}

/* The line comes without its LF, and is added to `to` with CRLF. */
static enum framer_event pass_line(struct framer *framer, struct span line, struct buf *to) {
	if (line.size > 0 && line.bytes[line.size - 1] == '\r') {
		line.size--;
	} else if (!framer_in_head(framer)) {
		return FRAMER_MALFORMED;
	}
	if (memchr(line.bytes, '\r', line.size) != nullptr) {
		return FRAMER_MALFORMED;
	}
	if (is_left_out(framer, line)) {
		return FRAMER_PAUSED;
	}
	char *copy = buf_reserve(to, line.size + 2);
	if (copy == nullptr) {
		return FRAMER_NO_MEMORY;
	}
	memcpy(copy, line.bytes, line.size);
	copy[line.size] = '\r';
	copy[line.size + 1] = '\n';
	if (framer->phase == FRAMER_FIELDS && field_is(line, "x-forwarded-for:")) {
		framer->forwarded_end = to->length - framer->head_at + line.size;
	}
	bool good = parse_line(framer, (struct span){copy, line.size + 2});
	buf_commit(to, good ? line.size + 2 : 0);
	return good ? FRAMER_PAUSED : FRAMER_MALFORMED;
}

static enum framer_event take_line(struct framer *framer, struct span *input, struct buf *to) {
	/* A TLS greeting may hold no line end to wait for. */
	char first = input->bytes[0];
	if (framer->phase == FRAMER_START && framer->line.length == 0 && !is_token(first) &&
	    first != '\r' && first != '\n') {
		return FRAMER_MALFORMED;
	}
	const char *end = memchr(input->bytes, '\n', input->size);
	struct span line = {input->bytes,
	                    end != nullptr ? (size_t)(end - input->bytes) + 1 : input->size};
	framer->line_bytes += line.size;
	if (framer->line_bytes > HEAD_MAX_BYTES) {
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
	enum framer_event event = pass_line(framer, line, to);
	buf_finish(&framer->line);
	return event;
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

static enum framer_event take_data(struct framer *framer, struct span *input, struct buf *out) {
	size_t size = input->size;
	if (framer->phase == FRAMER_DATA) {
		size = size < framer->data_left ? size : (size_t)framer->data_left;
		framer->data_left -= size;
		framer->line_bytes = 0;
		if (framer->data_left == 0 && framer->chunked) {
			framer->phase = FRAMER_CHUNK_END;
		}
		if (size == 0 || !parse(framer, input->bytes, size)) {
			return FRAMER_MALFORMED;
		}
	}
	buf_add(out, input->bytes, size);
	span_skip(input, size);
	return out->failed ? FRAMER_NO_MEMORY : FRAMER_PAUSED;
}

enum framer_event framer_feed(struct framer *framer, struct span *input, struct buf *out) {
	enum framer_event event = FRAMER_PAUSED;
	while (event == FRAMER_PAUSED && input->size > 0 && framer->phase != FRAMER_DONE) {
		if (framer_in_head(framer)) {
			event = take_head(framer, input, out);
		} else if (framer->phase == FRAMER_DATA || framer->phase == FRAMER_UNTIL_CLOSE) {
			event = take_data(framer, input, out);
		} else {
			event = take_line(framer, input, out);
		}
	}
	return event;
}
