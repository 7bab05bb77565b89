#include "base/buf.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void buf_finish(struct buf *buf) {
	free(buf->data);
	*buf = (struct buf){0};
}

void buf_clear(struct buf *buf) {
	buf->length = 0;
	buf->failed = false;
	buf_commit(buf, 0);
}

char *buf_reserve(struct buf *buf, size_t size) {
	if (buf->failed) {
		return nullptr;
	}
	if (size >= buf->capacity - buf->length) {
		size_t needed = buf->length + size + 1;
		size_t capacity = buf->capacity == 0 ? 120 : buf->capacity * 2;
		capacity = capacity < needed ? needed : capacity;
		char *data = realloc(buf->data, capacity);
		if (data == nullptr) {
			buf->failed = true;
			return nullptr;
		}
		data[buf->length] = '\0';
		buf->data = data;
		buf->capacity = capacity;
	}
	return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t size) {
	if (buf->data != nullptr) {
		buf->length += size;
		buf->data[buf->length] = '\0';
	}
}

void buf_consume(struct buf *buf, size_t size) {
	if (size > 0) {
		buf->length -= size;
		memmove(buf->data, buf->data + size, buf->length + 1);
	}
}

void buf_add(struct buf *buf, const void *bytes, size_t size) {
	char *room = buf_reserve(buf, size);
	if (room != nullptr && size > 0) {
		memcpy(room, bytes, size);
		buf_commit(buf, size);
	}
}

void buf_insert(struct buf *buf, size_t at, const char *text) {
	size_t size = strlen(text);
	if (buf_reserve(buf, size) != nullptr) {
		memmove(buf->data + at + size, buf->data + at, buf->length - at);
		// NOLINTNEXTLINE(bugprone-not-null-terminated-result): it goes into the middle.
		memcpy(buf->data + at, text, size);
		buf_commit(buf, size);
	}
}

void buf_add_char(struct buf *buf, char c) {
	buf_add(buf, &c, 1);
}

void buf_add_text(struct buf *buf, const char *text) {
	buf_add(buf, text, strlen(text));
}

void buf_add_escaped(struct buf *buf, const char *text, const char *special) {
	for (; *text != '\0'; text++) {
		if (strchr(special, *text) != nullptr) {
			buf_add_char(buf, '\\');
		}
		buf_add_char(buf, *text);
	}
}

/* printf costs more than everything else in a status line. */
void buf_add_number(struct buf *buf, int64_t number) {
	char digits[24];
	size_t at = sizeof(digits);
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	do {
		digits[--at] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest > 0);
	if (number < 0) {
		digits[--at] = '-';
	}
	buf_add(buf, digits + at, sizeof(digits) - at);
}

void buf_add_seconds(struct buf *buf, usec_t duration_us) {
	char fraction[sizeof(".000000")] = ".";
	size_t length = 1;
	for (usec_t rest = duration_us % USEC_PER_SEC; rest > 0; rest = rest * 10 % USEC_PER_SEC) {
		fraction[length++] = (char)('0' + rest * 10 / USEC_PER_SEC);
	}
	buf_add_number(buf, duration_us / USEC_PER_SEC);
	buf_add(buf, fraction, length > 1 ? length : 0);
}

void buf_add_time(struct buf *buf, int64_t time_ms) {
	time_t seconds = (time_t)(time_ms / 1000);
	struct tm parts = {0};
	gmtime_r(&seconds, &parts);
	buf_printf(buf, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", parts.tm_year + 1900,
	           parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
	           (int)(time_ms % 1000));
}

char *text_flatten(char *text) {
	for (char *at = text; *at != '\0'; at++) {
		if ((unsigned char)*at < ' ' || *at == '\x7f') {
			*at = ' ';
		}
	}
	return text;
}

size_t utf8_length(const char *bytes, size_t size) {
	static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	unsigned char lead = (unsigned char)bytes[0];
	if (lead < 0x80) {
		return 1;
	}
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	if (lead < 0xc2 || lead > 0xf4 || length > size) {
		return 0;
	}
	uint32_t point = lead & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80) {
			return 0;
		}
		point = point << 6 | (bytes[i] & 0x3fU);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

static void add_json_escape(struct buf *buf, unsigned char c) {
	static const char plain[] = "\"\\\n\r\t";
	const char *found = memchr(plain, c, sizeof(plain) - 1);
	if (found != nullptr) {
		buf_add(buf, (char[]){'\\', "\"\\nrt"[found - plain]}, 2);
	} else {
		buf_printf(buf, "\\u%04x", c < 0x80 ? c : 0xfffdU);
	}
}

/* The length of the first run of 16-byte blocks that are ASCII and need no escape. */
static size_t plain_blocks(const char *bytes, size_t size) {
	typedef signed char block __attribute__((vector_size(16)));
	size_t at = 0;
	for (; size - at >= sizeof(block); at += sizeof(block)) {
		block text;
		memcpy(&text, bytes + at, sizeof(text));
		block special = (text < ' ') | (text == '"') | (text == '\\');
		uint64_t halves[2];
		memcpy(halves, &special, sizeof(halves));
		if ((halves[0] | halves[1]) != 0) {
			break;
		}
	}
	return at;
}

void buf_add_json(struct buf *buf, const char *bytes, size_t size) {
	buf_add_char(buf, '"');
	size_t copied = 0;
	for (size_t at = plain_blocks(bytes, size); at < size;) {
		unsigned char c = (unsigned char)bytes[at];
		size_t length = c < 0x80 ? c >= ' ' && c != '"' && c != '\\'
		                         : utf8_length(bytes + at, size - at);
		if (length > 0) {
			at += length;
			continue;
		}
		buf_add(buf, bytes + copied, at - copied);
		add_json_escape(buf, c);
		copied = ++at;
		at += plain_blocks(bytes + at, size - at);
	}
	buf_add(buf, bytes + copied, size - copied);
	buf_add_char(buf, '"');
}

void buf_vprintf(struct buf *buf, const char *format, va_list args) {
	for (size_t size = 64;;) {
		char *room = buf_reserve(buf, size);
		if (room == nullptr) {
			return;
		}
		size_t space = buf->capacity - buf->length;
		va_list copy;
		va_copy(copy, args);
		int length = vsnprintf(room, space, format, copy);
		va_end(copy);
		size = length < 0 ? 0 : (size_t)length;
		buf_commit(buf, size < space ? size : 0);
		if (size < space) {
			return;
		}
	}
}

void buf_printf(struct buf *buf, const char *format, ...) {
	va_list args;
	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

int buf_read(struct buf *buf, int fd, size_t limit) {
	for (size_t total = 0; total <= limit;) {
		char *room = buf_reserve(buf, 4096);
		if (room == nullptr) {
			return -ENOMEM;
		}
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, buf->capacity - buf->length - 1));
		if (got <= 0) {
			return got == 0 ? 0 : -errno;
		}
		buf_commit(buf, (size_t)got);
		total += (size_t)got;
	}
	return -EFBIG;
}

const char *buf_text(const struct buf *buf) {
	return buf->data != nullptr ? buf->data : "";
}

char *buf_take(struct buf *buf) {
	char *text = buf_reserve(buf, 0) != nullptr ? buf->data : nullptr;
	if (text != nullptr) {
		buf->data = nullptr;
	}
	buf_finish(buf);
	return text;
}
