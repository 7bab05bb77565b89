#include "relay/sniff.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "relay/framer.h"

#define HTTP2_PREFACE "PRI * HTTP/2.0\r"
constexpr size_t METHOD_MAX_BYTES = 32;
/* With more leading white space than this, there is no telling. */
constexpr size_t SPACE_MAX_BYTES = 64;

static bool is_separator(char c) {
	return isspace((unsigned char)c) || (c >= 0x1c && c <= 0x1f);
}

static bool names_http(struct span line) {
	for (size_t at = 1; at + strlen("HTTP/") <= line.size; at++) {
		if (!isalnum((unsigned char)line.bytes[at - 1]) &&
		    strncasecmp(line.bytes + at, "HTTP/", strlen("HTTP/")) == 0) {
			return true;
		}
	}
	return false;
}

/* A method and a path alone, as in HTTP/0.9. */
static bool is_bare_request(struct span tail) {
	while (tail.size > 0 && is_separator(tail.bytes[0])) {
		span_skip(&tail, 1);
	}
	while (tail.size > 0 && is_separator(tail.bytes[tail.size - 1])) {
		tail.size--;
	}
	return tail.size > 0 && tail.bytes[0] == '/' &&
	       memchr(tail.bytes, ' ', tail.size) == nullptr;
}

enum protocol sniff(struct span input, size_t seen) {
	size_t start = 0;
	while (start < input.size && is_separator(input.bytes[start])) {
		if (++start > SPACE_MAX_BYTES) {
			return PROTOCOL_HTTP;
		}
	}
	size_t at = start;
	while (at < input.size && is_token(input.bytes[at])) {
		if (++at - start > METHOD_MAX_BYTES) {
			return PROTOCOL_OTHER;
		}
	}
	if (at == input.size) {
		return PROTOCOL_UNKNOWN;
	}
	if (at == start || !is_separator(input.bytes[at])) {
		return PROTOCOL_OTHER;
	}
	size_t from = seen > at ? seen : at;
	const char *end = memchr(input.bytes + from, '\n', input.size - from);
	if (end == nullptr && input.size <= REQUEST_HEAD_MAX_BYTES) {
		return PROTOCOL_UNKNOWN;
	}
	size_t size = end != nullptr ? (size_t)(end - input.bytes) : input.size;
	if (size == strlen(HTTP2_PREFACE) && memcmp(input.bytes, HTTP2_PREFACE, size) == 0) {
		return PROTOCOL_OTHER;
	}
	struct span tail = {input.bytes + at, size - at};
	return names_http(tail) || is_bare_request(tail) ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}
