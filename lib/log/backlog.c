#include "log/backlog.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "log/path.h"
#include "os/fd.h"

/* Blocks start small, since few lines are usually wanted. The largest holds any line we write. */
constexpr size_t BLOCK_MIN = (size_t)8 * 1024;
constexpr size_t BLOCK_MAX = 8 * LOG_LINE_MAX;
/* Many backlogs may be merged, and each holds a block of lines. */
constexpr size_t SHOWN_BLOCK = (size_t)32 * 1024;

/* A file stays open from search to reading, so that rotation meanwhile changes nothing. */
struct part {
	struct part *newer;
	int fd;       /* -1 while suspended */
	unsigned age; /* which name it had when it was last seen */
	struct stat file;
};

struct writer {
	const char *name;
	size_t name_length;
	int instance;
	size_t found;   /* lines, by the search */
	uint64_t reach; /* how far before the end the first of them starts */
};

struct backlog {
	struct backlog_query query;
	struct log_location location;
	struct part *part;
	off_t offset;
	uint64_t newer_bytes; /* in the parts after this one */
	bool searching;
	size_t unsatisfied; /* writers of whom more lines are wanted */
	size_t unshown;     /* lines that were found */
	uint64_t reach;     /* the farthest of any writer */
	size_t block_size;
	char time[TIME_LENGTH]; /* the last that was read */
	int64_t time_ms;
	struct writer writers[];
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
	part->age = age;
	backlog->newer_bytes += part->newer != nullptr ? (uint64_t)part->newer->file.st_size : 0;
	backlog->part = part;
	backlog->offset = part->file.st_size;
	return 0;
}

static void close_part(struct backlog *backlog) {
	struct part *part = backlog->part;
	backlog->part = part->newer;
	backlog->newer_bytes -= part->newer != nullptr ? (uint64_t)part->newer->file.st_size : 0;
	backlog->offset = 0;
	fd_close(&part->fd);
	free(part);
}

static int compare_writers(const void *a, const void *b) {
	const struct writer *first = a;
	const struct writer *second = b;
	if (first->name_length != second->name_length) {
		return first->name_length < second->name_length ? -1 : 1;
	}
	int order = memcmp(first->name, second->name, first->name_length);
	/* A service is never asked for together with one of its instances. */
	return order != 0 || first->instance < 0 || second->instance < 0
	               ? order
	               : (first->instance > second->instance) -
	                         (first->instance < second->instance);
}

int backlog_open(struct backlog **backlog, const struct backlog_query *query, struct error *error) {
	size_t count = format_names_service(query->format) ? query->writer_count : 1;
	struct backlog *made = calloc(1, sizeof(*made) + count * sizeof(struct writer));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->query = *query;
	made->query.writers = nullptr;
	made->query.writer_count = made->unsatisfied = count;
	for (size_t i = 0; i < count; i++) {
		const struct backlog_writer *writer = &query->writers[i];
		made->writers[i] = (struct writer){.name = writer->name,
		                                   .name_length = strlen(writer->name),
		                                   .instance = writer->instance};
	}
	qsort(made->writers, count, sizeof(struct writer), compare_writers);
	made->searching = true;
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

void backlog_suspend(struct backlog *backlog) {
	/* Parts are opened from the oldest on, or towards it, so the open ones come first. */
	for (struct part *part = backlog->part; part != nullptr && part->fd >= 0;
	     part = part->newer) {
		fd_close(&part->fd);
	}
	location_finish(&backlog->location);
}

void backlog_close(struct backlog *backlog) {
	if (backlog != nullptr) {
		while (backlog->part != nullptr) {
			close_part(backlog);
		}
		location_finish(&backlog->location);
		free(backlog);
	}
}

/* Finds the name that `part` has by now. False if it has none. */
static bool locate_part(struct backlog *backlog) {
	const struct log_location *location = &backlog->location;
	struct part *part = backlog->part;
	struct stat file;
	for (; fstatat(location->folder, location_name(location, part->age).text, &file,
	               AT_SYMLINK_NOFOLLOW) == 0;
	     part->age++) {
		if (same_file(&file, &part->file)) {
			return true;
		}
	}
	return false;
}

/* -ENOENT: the part has been deleted meanwhile. */
static int resume(struct backlog *backlog, struct error *error) {
	struct part *part = backlog->part;
	int result = 0;
	if (backlog->location.folder < 0) {
		result = location_find(&backlog->location, backlog->query.path, false, error);
	}
	if (result == 0 && part->fd < 0) {
		struct stat file;
		result = locate_part(backlog) ? location_open(&backlog->location, part->age,
		                                              O_RDONLY, &file, error)
		                              : -ENOENT;
		part->fd = result < 0 ? -1 : result;
	}
	return result < 0 ? result : 0;
}

/* It gets less than `size` only if the file was cut short. */
static int read_block(struct backlog *backlog, off_t offset, size_t size, struct buf *block,
                      struct error *error) {
	if (buf_reserve(block, size) == nullptr) {
		return error_no_memory(error);
	}
	ssize_t got = TEMP_FAILURE_RETRY(pread(backlog->part->fd, block->data, size, offset));
	buf_commit(block, got > 0 ? (size_t)got : 0);
	return got < 0 ? error_system(error, errno, "cannot read it") : 0;
}

static size_t block_within(const struct backlog *backlog, off_t available) {
	return available < (off_t)backlog->block_size ? (size_t)available : backlog->block_size;
}

static uint64_t reach_of(const struct backlog *backlog, off_t offset) {
	return backlog->newer_bytes + (uint64_t)(backlog->part->file.st_size - offset);
}

/* Returns whose line it is, or nullptr. A line that has a time sets `time_ms`. */
static struct writer *examine(struct backlog *backlog, const char *line, size_t size) {
	struct line_head head = format_read(backlog->query.format, line, size);
	if (head.time != nullptr && memcmp(head.time, backlog->time, TIME_LENGTH) != 0) {
		memcpy(backlog->time, head.time, TIME_LENGTH);
		backlog->time_ms = format_read_time(head.time);
	}
	if (!format_names_service(backlog->query.format)) {
		return &backlog->writers[0];
	}
	struct writer key = {.name = head.name,
	                     .name_length = head.name_length,
	                     .instance = (int)(head.instance & INT_MAX)};
	return bsearch(&key, backlog->writers, backlog->query.writer_count, sizeof(key),
	               compare_writers);
}

/* Goes to the first line that was found. */
static void end_search(struct backlog *backlog) {
	while (backlog->part != nullptr && backlog->reach <= backlog->newer_bytes) {
		close_part(backlog);
	}
	if (backlog->part != nullptr) {
		backlog->offset = backlog->part->file.st_size -
		                  (off_t)(backlog->reach - backlog->newer_bytes);
	}
	backlog->searching = false;
	backlog->block_size = SHOWN_BLOCK;
}

/* Returns false if the search is over. */
static bool search_line(struct backlog *backlog, const char *line, size_t size, off_t offset) {
	struct writer *writer = examine(backlog, line, size);
	if (backlog->time_ms != 0 && backlog->time_ms < backlog->query.since_ms) {
		return false;
	}
	if (writer != nullptr && writer->found < backlog->query.lines) {
		backlog->reach = writer->reach = reach_of(backlog, offset);
		backlog->unshown++;
		backlog->unsatisfied -= ++writer->found == backlog->query.lines;
	}
	return backlog->unsatisfied > 0;
}

static bool written_since(const struct backlog *backlog) {
	/* A file's time is coarse, and may lie a little before that of its last line. */
	return (backlog->part->file.st_mtime + 2) * INT64_C(1000) > backlog->query.since_ms;
}

/* -ENOENT: the search is over. */
static int search(struct backlog *backlog, struct buf *block, struct error *error) {
	if (!written_since(backlog)) {
		return -ENOENT;
	}
	if (backlog->offset == 0) {
		return locate_part(backlog) ? open_part(backlog, backlog->part->age + 1, error)
		                            : -ENOENT;
	}
	size_t size = block_within(backlog, backlog->offset);
	off_t base = backlog->offset - (off_t)size;
	int result = read_block(backlog, base, size, block, error);
	size_t end = block->length;
	while (result == 0 && end > 0) {
		size_t start = whole_lines(block->data, end - 1);
		if (start == 0 && base > 0) {
			/* It starts in the block before. One that fills the largest is passed. */
			end = end == BLOCK_MAX ? 0 : end;
			break;
		}
		result = search_line(backlog, block->data + start, end - start, base + (off_t)start)
		                 ? 0
		                 : -ENOENT;
		end = start;
	}
	backlog->offset = base + (off_t)end;
	backlog->block_size *= backlog->block_size < BLOCK_MAX ? 2 : 1;
	return result;
}

/* -ENOENT: this part is over. */
static int show(struct backlog *backlog, struct buf *block, const char *label,
                struct timed_lines *lines, struct error *error) {
	off_t left = backlog->part->file.st_size - backlog->offset;
	size_t size = block_within(backlog, left);
	int result = read_block(backlog, backlog->offset, size, block, error);
	if (result < 0 || block->length == 0) {
		return result < 0 ? result : -ENOENT;
	}
	size_t end = whole_lines(block->data, block->length);
	if ((off_t)size == left || block->length < size || (end == 0 && size == BLOCK_MAX)) {
		end = block->length;
	}
	for (size_t start = 0; start < end;) {
		const char *line = block->data + start;
		const char *newline = memchr(line, '\n', end - start);
		size_t length = newline != nullptr ? (size_t)(newline - line) : end - start;
		const struct writer *writer = examine(backlog, line, length);
		if (writer != nullptr &&
		    reach_of(backlog, backlog->offset + (off_t)start) <= writer->reach) {
			buf_add_text(&lines->text, label);
			buf_add(&lines->text, line, length);
			buf_add_char(&lines->text, '\n');
			timed_mark(lines, backlog->time_ms, 0);
			backlog->unshown -= backlog->unshown > 0;
		}
		start += length + 1;
	}
	backlog->offset += (off_t)end;
	/* A long line, or a stretch of other services' lines, calls for a larger block. */
	backlog->block_size = lines->text.length > 0 ? SHOWN_BLOCK : BLOCK_MAX;
	return 0;
}

int backlog_read(struct backlog *backlog, const char *label, struct timed_lines *lines,
                 struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf block = {0};
	int result = resume(backlog, error);
	if (result == 0) {
		result = backlog->searching ? search(backlog, &block, error)
		                            : show(backlog, &block, label, lines, error);
	}
	if (result == -ENOENT && backlog->searching) {
		end_search(backlog);
	} else if (result == -ENOENT) {
		close_part(backlog);
	} else if (result < 0) {
		return result;
	}
	return backlog->part != nullptr && (backlog->searching || backlog->unshown > 0);
}
