/*
 * A growing run of bytes. A zeroed buf is empty. When memory runs out, `failed` is set and later
 * additions do nothing, so a caller checks once, at the end.
 */
#ifndef BASE_BUF_H
#define BASE_BUF_H

#include <stdarg.h>

#include "base/util.h"

struct buf {
	char *data; /* followed by a NUL, unless it is nullptr */
	size_t length, capacity;
	bool failed;
};

void buf_finish(struct buf *buf);
/* Empties it and forgets a failure; keeps the memory. */
void buf_clear(struct buf *buf);
/* Returns room for `size` more bytes, or nullptr. buf_commit counts the bytes put there. */
char *buf_reserve(struct buf *buf, size_t size);
void buf_commit(struct buf *buf, size_t size);
/* Removes the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

void buf_add(struct buf *buf, const void *bytes, size_t size);
void buf_insert(struct buf *buf, size_t at, const char *text);
void buf_add_char(struct buf *buf, char c);
void buf_add_text(struct buf *buf, const char *text);
/* With a backslash before each character that is in `special`. */
void buf_add_escaped(struct buf *buf, const char *text, const char *special);
void buf_add_number(struct buf *buf, int64_t number);
/* As a decimal number, with no zeros at its end. */
void buf_add_seconds(struct buf *buf, usec_t duration_us);
/* Milliseconds since 1970, as 2000-01-01T00:00:00.000Z. */
void buf_add_time(struct buf *buf, int64_t time_ms);
/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void buf_add_json(struct buf *buf, const char *bytes, size_t size);
[[gnu::format(printf, 2, 3)]] void buf_printf(struct buf *buf, const char *format, ...);
[[gnu::format(printf, 2, 0)]] void buf_vprintf(struct buf *buf, const char *format, va_list args);
/* Reads to the end of file. Returns 0, -EFBIG after `limit` bytes, or another negative errno. */
int buf_read(struct buf *buf, int fd, size_t limit);

/* Never nullptr. */
const char *buf_text(const struct buf *buf);
/* Hands over the text for free(), and empties the buf. nullptr if it had failed. */
char *buf_take(struct buf *buf);

/* Turns control characters into spaces, so that the text stays on its line. Returns `text`. */
char *text_flatten(char *text);
/* The length of the UTF-8 character that starts `bytes`, or 0 if none does. */
size_t utf8_length(const char *bytes, size_t size);

#endif
