/* What the program tells its user. */
#ifndef LASTCALL_OUTPUT_H
#define LASTCALL_OUTPUT_H

#include "base/buf.h"

/* Says "lastcall: ..." on stderr, and returns `result`. */
[[gnu::format(printf, 2, 3)]] int complain(int result, const char *format, ...);
/* Writes all of `text` and empties it. Returns RESULT_OK, or RESULT_FAILED having said why. */
int print(int fd, struct buf *text);

#endif
