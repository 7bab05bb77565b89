/* Reads a text file however it was saved, within a limit and without blocking. */
#ifndef CONFIG_TEXTFILE_H
#define CONFIG_TEXTFILE_H

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct textfile {
	const char *path;
	size_t size_max;
	bool may_wait; /* a pipe is read to its end, and not refused */

	/* Filled in by textfile_read. */
	dev_t device;
	ino_t inode;
	unsigned faulty_line; /* 0 if a fault is in no one line */
};

/* Lines end in '\n' alone, and there is no BOM and no NUL. An error does not name the file. */
[[nodiscard]] int textfile_read(struct textfile *file, struct buf *text, struct error *error);

/* The length of the blanks that start `text`. The no-break spaces of pasted text count. */
size_t blanks_length(const char *text);
/* The length of the first `length` bytes without the blanks that end them. */
size_t trimmed_length(const char *text, size_t length);

#endif
