/* A request's lines. llhttp is shown each one exactly as the server will get it. */
#include <string.h>
#include <strings.h>

#include "relay/forwarded.h"
#include "relay/lines.h"

#define VERSION_PREFIX "HTTP/1."

static bool starts_with(struct span line, const char *text) {
	return line.size >= strlen(text) && memcmp(line.bytes, text, strlen(text)) == 0;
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

static enum method method_of(struct span line) {
	static const struct {
		char name[10];
		enum method method;
	} methods[] = {
		{"GET ", METHOD_IDEMPOTENT},    {"POST ", METHOD_WRITE},
		{"HEAD ", METHOD_HEAD},         {"PUT ", METHOD_IDEMPOTENT},
		{"DELETE ", METHOD_IDEMPOTENT}, {"OPTIONS ", METHOD_IDEMPOTENT},
		{"PATCH ", METHOD_WRITE},       {"CONNECT ", METHOD_CONNECT},
	};
	for (size_t i = 0; i < COUNT_OF(methods); i++) {
		if (starts_with(line, methods[i].name)) {
			return methods[i].method;
		}
	}
	return METHOD_UNKNOWN;
}

/* Which methods and targets exist is for the server to say, so llhttp is shown stand-ins. */
static bool parse_request_line(struct framer *framer, struct span line) {
	static const char stand_in[] = "PUT / ";
	framer->phase = FRAMER_FIELDS;
	framer->method = method_of(line);
	bool good = skip_word(&line, is_token, ' ') && skip_word(&line, is_visible, ' ') &&
	            line.size == strlen(VERSION_PREFIX "1\r\n") &&
	            starts_with(line, VERSION_PREFIX);
	return good ? line_parse(framer, stand_in, strlen(stand_in)) &&
	                       line_parse(framer, line.bytes, line.size)
	            : line_refuse(framer, "its first line is not METHOD TARGET HTTP/1.x");
}

/* Some versions of llhttp let folded lines, and spaces before the colon, pass. */
static bool parse_field(struct framer *framer, struct span line) {
	struct span value = line;
	return line.size == 2 || skip_word(&value, is_token, ':')
	               ? line_parse(framer, line.bytes, line.size)
	               : line_refuse(framer, "a header line is not NAME: VALUE");
}

/* The line ends in CRLF. */
static bool parse(struct framer *framer, struct span line) {
	switch (framer->phase) {
	case FRAMER_START:
		return parse_request_line(framer, line);
	case FRAMER_FIELDS:
		framer->encoded |= field_is(line, "transfer-encoding");
		framer->expects |= field_is(line, "expect");
		framer->has_host |= field_is(line, "host") && line.bytes[strlen("host:")] == ' ';
		framer->forwarding |= forwarding_of(line);
		return parse_field(framer, line) &&
		       (line.size > 2 || framer->phase != FRAMER_FIELDS);
	case FRAMER_CHUNK_SIZE:
		return line_parse(framer, line.bytes, line.size) &&
		       framer->phase != FRAMER_CHUNK_SIZE;
	default:
		return parse_field(framer, line);
	}
}

/* Past such an upgrade, requests would reach the server from loopback with any headers. */
static bool offers_http2(struct span line) {
	for (size_t at = 0; field_is(line, "upgrade") && at + 3 <= line.size; at++) {
		if (strncasecmp(line.bytes + at, "h2c", 3) == 0) {
			return true;
		}
	}
	return false;
}

static bool is_left_out(const struct framer *framer, struct span line) {
	/* A server that merges trailers into the head must not find these there. */
	if (framer->phase == FRAMER_TRAILERS &&
	    (field_is(line, "content-length") || field_is(line, "transfer-encoding") ||
	     field_is(line, "connection") || forwarding_of(line) != FORWARDING_NONE)) {
		return true;
	}
	/* llhttp takes Proxy-Connection for Connection, and servers do not. */
	return (framer->phase == FRAMER_FIELDS || framer->phase == FRAMER_TRAILERS) &&
	       (field_is(line, "proxy-connection") || (framer->untrusted && offers_http2(line)));
}

bool request_take_line(struct framer *framer, struct span line, struct buf *to) {
	if (memchr(line.bytes, '\r', line.size) != nullptr) {
		return line_refuse(framer, "a line has a CR inside it");
	}
	if (is_left_out(framer, line)) {
		return true;
	}
	size_t start = to->length;
	line_add(to, line);
	return to->failed || parse(framer, (struct span){to->data + start, line.size + 2});
}
