/* A response's lines. llhttp is shown only those that frame it, each in its standard form. */
#include <ctype.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "relay/lines.h"

static bool show(struct framer *framer, const char *text) {
	return line_parse(framer, text, strlen(text));
}

static bool is_blank(char c) {
	return c == ' ' || c == '\t';
}

static void skip_blanks(struct span *text) {
	while (text->size > 0 && is_blank(text->bytes[0])) {
		span_skip(text, 1);
	}
}

/* Returns false if there is no digit, or too many. */
static bool take_number(struct span *text, int base, uint64_t *number) {
	size_t size = text->size;
	for (*number = 0; text->size > 0; span_skip(text, 1)) {
		unsigned char c = (unsigned char)text->bytes[0];
		int digit = isdigit(c) ? c - '0' : isxdigit(c) ? (c | 0x20) - 'a' + 10 : base;
		if (digit >= base) {
			break;
		}
		if (ckd_mul(number, *number, base) || ckd_add(number, *number, digit)) {
			return false;
		}
	}
	return text->size < size;
}

/* Takes the next word of a list with commas. */
static struct span take_item(struct span *list) {
	skip_blanks(list);
	const char *comma = memchr(list->bytes, ',', list->size);
	struct span item = {list->bytes, comma ? (size_t)(comma - list->bytes) : list->size};
	span_skip(list, item.size + (comma != nullptr));
	while (item.size > 0 && is_blank(item.bytes[item.size - 1])) {
		item.size--;
	}
	return item;
}

static bool item_is(struct span item, const char *word) {
	return item.size == strlen(word) && strncasecmp(item.bytes, word, item.size) == 0;
}

static bool take_status(struct framer *framer, struct span line) {
	char standard[] = "HTTP/1.1 000 \r\n";
	const size_t minor_at = strlen("HTTP/1.");
	framer->phase = FRAMER_FIELDS;
	if (line.size <= minor_at || strncasecmp(line.bytes, standard, minor_at) != 0) {
		return line_refuse(framer, "it does not start with HTTP/1");
	}
	standard[minor_at] = line.bytes[minor_at] == '0' ? '0' : '1';
	span_skip(&line, minor_at + 1);
	skip_blanks(&line);
	const char *digits = line.bytes;
	uint64_t status = 0;
	if (!take_number(&line, 10, &status) || line.bytes != digits + 3 || status < 100) {
		return line_refuse(framer, "its status is not a number from 100 to 999");
	}
	memcpy(standard + minor_at + 2, digits, 3);
	return show(framer, standard);
}

/* Equal values may be repeated, on one line or on several. One of them is passed on. */
static bool take_length(struct framer *framer, struct span line, struct buf *to) {
	bool first = !framer->sized;
	struct span list = field_value(line);
	bool plain = memchr(list.bytes, ',', list.size) == nullptr &&
	             line.bytes[strlen("content-length")] == ':';
	do {
		struct span item = take_item(&list);
		uint64_t length = 0;
		if (!take_number(&item, 10, &length) || item.size > 0) {
			return line_refuse(framer, "its Content-Length is not a number");
		}
		if (framer->sized && length != framer->data_left) {
			return line_refuse(framer, "it has two different values of Content-Length");
		}
		framer->sized = true;
		framer->data_left = length;
	} while (list.size > 0);
	if (first && plain) {
		line_add(to, line);
	} else if (first) {
		buf_printf(to, "Content-Length: %" PRIu64 "\r\n", framer->data_left);
	}
	return true;
}

static bool take_list(struct framer *framer, struct span line, bool encoding) {
	bool good = true;
	for (struct span list = field_value(line); list.size > 0 && good;) {
		struct span item = take_item(&list);
		if (encoding && item.size > 0 && !item_is(item, "identity")) {
			framer->encoded = true;
			framer->chunked = item_is(item, "chunked");
		} else if (!encoding && item_is(item, "close")) {
			good = show(framer, "Connection: close\r\n");
		} else if (!encoding && item_is(item, "keep-alive")) {
			good = show(framer, "Connection: keep-alive\r\n");
		}
	}
	return good;
}

static bool is_length(struct span line) {
	return field_is(line, "content-length");
}

/* Transfer-Encoding overrides Content-Length, which a proxy must then remove (RFC 9112, 6.3). */
static bool end_head(struct framer *framer, struct buf *to) {
	char line[48] = "Content-Length: ";
	if (framer->sized && framer->encoded) {
		head_remove(to, framer->head_at, is_length);
	} else if (framer->sized) {
		snprintf(line + strlen(line), 32, "%" PRIu64 "\r\n", framer->data_left);
		return show(framer, line) && show(framer, "\r\n");
	}
	return show(framer, framer->chunked ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n");
}

static bool take_field(struct framer *framer, struct span line, struct buf *to) {
	bool folded = line.size > 0 && is_blank(line.bytes[0]);
	if (folded && framer->after_framing_field) {
		return line_refuse(framer, "a header that frames it is folded over two lines");
	}
	bool encoding = field_is(line, "transfer-encoding");
	framer->after_framing_field = encoding || is_length(line);
	if (is_length(line)) {
		return take_length(framer, line, to);
	}
	line_add(to, line);
	if (line.size == 0) {
		return to->failed || end_head(framer, to);
	}
	return !(encoding || field_is(line, "connection")) || take_list(framer, line, encoding);
}

static bool take_chunk_size(struct framer *framer, struct span line) {
	uint64_t size = 0;
	bool good = take_number(&line, 16, &size);
	skip_blanks(&line);
	if (!good || (line.size > 0 && line.bytes[0] != ';')) {
		return line_refuse(framer, "a chunk's size is not a number");
	}
	char standard[24];
	snprintf(standard, sizeof(standard), "%" PRIx64 "\r\n", size);
	return show(framer, standard);
}

bool response_take_line(struct framer *framer, struct span line, struct buf *to) {
	/* Some clients would take it for the end of a line, and find another header after it. */
	if (memchr(line.bytes, '\r', line.size) != nullptr) {
		return line_refuse(framer, "a line has a CR inside it");
	}
	if (framer->phase == FRAMER_FIELDS) {
		return take_field(framer, line, to);
	}
	line_add(to, line);
	return framer->phase == FRAMER_START        ? take_status(framer, line)
	       : framer->phase == FRAMER_CHUNK_SIZE ? take_chunk_size(framer, line)
	                                            : line.size > 0 || show(framer, "\r\n");
}
