#include "log/backlog.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "log/path.h"
#include "os/fd.h"

/* Blocks start small, since few lines are usually wanted. The largest holds any line we write. */
constexpr size_t BLOCK_MIN = (size_t)8 * 1024;
constexpr size_t BLOCK_MAX = 8 * LOG_LINE_MAX;

/* A file stays open from search to reading, so that rotation meanwhile changes nothing. */
struct part {
	struct part *newer;
	int fd;
	struct stat file;
};

struct backlog {
	struct backlog_query query; /* `lines` counts those still to be found */
	struct log_location location;
	struct part *part;
	unsigned age; /* which name `part` had when it was opened */
	off_t offset;
	bool found; /* the search is over */
	size_t block_size;
	struct buf block;
};

static int open_part(struct backlog *backlog, unsigned age, struct error *error) {
	struct part *part = malloc(sizeof(*part));
	if (part == nullptr) {
		return error_no_memory(error);
	}
	part->fd = location_open(&backlog->location, age, O_RDONLY, &part->file, error);
	int result = part->fd < 0 ? part->fd : S_ISREG(part->file.st_mode) ? 0 : -ENOENT;
	if (result < 0) {
		fd_close(&part->fd);
		free(part);
		return result == -EPERM || result == -ELOOP ? -ENOENT : result;
	}
	part->newer = backlog->part;
	backlog->part = part;
	backlog->age = age;
	backlog->offset = part->file.st_size;
	return 0;
}

static void close_part(struct backlog *backlog) {
	struct part *part = backlog->part;
	backlog->part = part->newer;
	backlog->offset = 0;
	close(part->fd);
	free(part);
}

int backlog_open(struct backlog **backlog, const struct backlog_query *query, struct error *error) {
	struct backlog *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->query = *query;
	made->block_size = BLOCK_MIN;
	struct log_location *location = &made->location;
	bool regular = location_find(location, query->path, false, error) == 0 &&
	               !location->descriptor && S_ISREG(location->file.st_mode);
	int result = regular ? open_part(made, 0, error) : -ENOENT;
	if (result < 0) {
		backlog_close(made);
		return result;
	}
	*backlog = made;
	return 0;
}

void backlog_close(struct backlog *backlog) {
	if (backlog != nullptr) {
		while (backlog->part != nullptr) {
			close_part(backlog);
		}
		location_finish(&backlog->location);
		buf_finish(&backlog->block);
		free(backlog);
	}
}

/* Opens the file before `part`, which may have been renamed since it was opened. */
static int open_older(struct backlog *backlog, struct error *error) {
	const struct log_location *location = &backlog->location;
	struct stat file;
	for (unsigned age = backlog->age;
	     fstatat(location->folder, location_name(location, age).text, &file,
	             AT_SYMLINK_NOFOLLOW) == 0;
	     age++) {
		if (same_file(&file, &backlog->part->file)) {
			return open_part(backlog, age + 1, error);
		}
	}
	return -ENOENT;
}

/* Returns how much it read, which is less than `size` only if the file was cut short. */
static ssize_t read_block(struct backlog *backlog, off_t offset, size_t size, struct error *error) {
	if (buf_reserve(&backlog->block, size) == nullptr) {
		return error_no_memory(error);
	}
	if (backlog->block_size < BLOCK_MAX) {
		backlog->block_size *= 2;
	}
	ssize_t got =
		TEMP_FAILURE_RETRY(pread(backlog->part->fd, backlog->block.data, size, offset));
	return got < 0 ? error_system(error, errno, "cannot read it") : got;
}

static size_t block_within(const struct backlog *backlog, off_t available) {
	return available < (off_t)backlog->block_size ? (size_t)available : backlog->block_size;
}

static bool wanted(const struct backlog *backlog, const char *line, size_t size) {
	const struct backlog_query *query = &backlog->query;
	return format_matches(query->format, line, size, query->name, query->instance);
}

static int search(struct backlog *backlog, struct error *error) {
	if (backlog->offset == 0) {
		int result = open_older(backlog, error);
		backlog->found = result == -ENOENT;
		return backlog->found ? 0 : result;
	}
	size_t size = block_within(backlog, backlog->offset);
	off_t base = backlog->offset - (off_t)size;
	ssize_t got = read_block(backlog, base, size, error);
	if (got < 0) {
		return (int)got;
	}
	const char *bytes = backlog->block.data;
	size_t end = (size_t)got;
	while (end > 0 && backlog->query.lines > 0) {
		size_t start = whole_lines(bytes, end - 1);
		if (start == 0 && base > 0) {
			/* It starts in the block before. One that fills the largest is passed. */
			end = end == BLOCK_MAX ? 0 : end;
			break;
		}
		backlog->query.lines -= wanted(backlog, bytes + start, end - start);
		end = start;
	}
	backlog->offset = base + (off_t)end;
	backlog->found = backlog->query.lines == 0;
	return 0;
}

static int show(struct backlog *backlog, const char *label, struct buf *text, struct error *error) {
	off_t left = backlog->part->file.st_size - backlog->offset;
	size_t size = block_within(backlog, left);
	ssize_t got = size > 0 ? read_block(backlog, backlog->offset, size, error) : 0;
	if (got <= 0) {
		close_part(backlog);
		return (int)got;
	}
	const char *bytes = backlog->block.data;
	size_t end = whole_lines(bytes, (size_t)got);
	if (got == left || (size_t)got < size || (end == 0 && size == BLOCK_MAX)) {
		end = (size_t)got;
	}
	for (size_t start = 0; start < end;) {
		const char *newline = memchr(bytes + start, '\n', end - start);
		size_t length =
			newline != nullptr ? (size_t)(newline - bytes) - start : end - start;
		if (wanted(backlog, bytes + start, length)) {
			buf_add_text(text, label);
			buf_add(text, bytes + start, length);
			buf_add_char(text, '\n');
		}
		start += length + 1;
	}
	backlog->offset += (off_t)end;
	return 0;
}

int backlog_read(struct backlog *backlog, const char *label, struct buf *text,
                 struct error *error) {
	int result = backlog->found ? show(backlog, label, text, error) : search(backlog, error);
	return result < 0 ? result : backlog->part != nullptr;
}
