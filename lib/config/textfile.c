#include "config/textfile.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_blank(char c) {
	return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

size_t blanks_length(const char *text) {
	for (size_t length = 0;;) {
		if (is_blank(text[length])) {
			length++;
		} else if (text[length] == NO_BREAK_SPACE[0] &&
		           text[length + 1] == NO_BREAK_SPACE[1]) {
			length += 2;
		} else {
			return length;
		}
	}
}

size_t trimmed_length(const char *text, size_t length) {
	for (;;) {
		if (length >= 1 && is_blank(text[length - 1])) {
			length--;
		} else if (length >= 2 && memcmp(text + length - 2, NO_BREAK_SPACE, 2) == 0) {
			length -= 2;
		} else {
			return length;
		}
	}
}

static int read_bytes(struct textfile *file, int fd, struct buf *text, struct error *error) {
	struct stat info;
	if (fstat(fd, &info) < 0) {
		return error_system(error, errno, "cannot read it");
	}
	file->device = info.st_dev;
	file->inode = info.st_ino;
	if (strcmp(file->path, "/dev/null") == 0) {
		return 0;
	}
	if (!S_ISREG(info.st_mode) &&
	    !(S_ISFIFO(info.st_mode) && file->may_wait && fcntl(fd, F_SETFL, 0) == 0)) {
		return error_set(error, EINVAL, "it is %s, not a regular file",
		                 S_ISDIR(info.st_mode)    ? "a folder"
		                 : S_ISFIFO(info.st_mode) ? "a pipe"
		                                          : "a device");
	}
	int status = -EFBIG;
	if ((uint64_t)info.st_size <= file->size_max) {
		/* With the room that buf_read asks for to see the end, it never has to grow. */
		buf_reserve(text, (size_t)info.st_size + 4096);
		status = buf_read(text, fd, file->size_max);
	}
	if (status == -EFBIG) {
		return error_set(error, EFBIG, "it is too large; the limit is %zu MiB",
		                 file->size_max >> 20);
	}
	return status < 0 ? error_system(error, -status, "cannot read it") : 0;
}

static void unify_line_ends(struct buf *text) {
	const char *end = text->data + text->length;
	char *to = memchr(text->data, '\r', text->length);
	if (to == nullptr) {
		return;
	}
	for (const char *from = to; from < end; from++) {
		if (from[0] != '\r') {
			*to++ = from[0];
		} else if (from[1] != '\n') {
			*to++ = '\n';
		}
	}
	*to = '\0';
	text->length = (size_t)(to - text->data);
}

static int clean(struct textfile *file, struct buf *text, struct error *error) {
	const char *data = text->data;
	bool marked = memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0;
	if (marked || (text->length >= 4 && !data[0] != !data[1] && !data[0] == !data[2] &&
	               !data[1] == !data[3])) {
		file->faulty_line = 1;
		return error_set(error, EILSEQ, "the file is in UTF-16; save it as UTF-8");
	}
	if (strncmp(data, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
		buf_consume(text, strlen(BYTE_ORDER_MARK));
	}
	unify_line_ends(text);
	if (strlen(data) < text->length) {
		file->faulty_line = 1;
		for (; (data = strchr(data, '\n')) != nullptr; data++) {
			file->faulty_line++;
		}
		return error_set(
			error, EILSEQ,
			"there is a NUL byte here; the file is damaged, or is not UTF-8 text");
	}
	return 0;
}

int textfile_read(struct textfile *file, struct buf *text, struct error *error) {
	/* O_NONBLOCK, because opening a FIFO would wait for a writer. */
	int fd = TEMP_FAILURE_RETRY(open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
	if (fd < 0) {
		return error_system(error, errno, "cannot open it");
	}
	int status = read_bytes(file, fd, text, error);
	close(fd);
	return status < 0 || text->length == 0 ? status : clean(file, text, error);
}
