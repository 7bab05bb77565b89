/*
 * An unfinished line cannot wait in its pipe: the loop would spin on it, and it might fill the
 * pipe. It waits in memory, and in a file in the state folder. One splice(2) both takes bytes from
 * the pipe and adds them to that file, so whenever SIGKILL comes, each byte is in exactly one of
 * the two.
 */
#include "log/line.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/fd.h"
#include "os/folder.h"

constexpr int UTF8_TAIL_MAX = 3;
/* A row of dots must not be shown from its start again for every new dot. */
constexpr size_t REPEATED_MAX = 200;

struct line_name {
	char text[24];
};

static struct line_name line_name(const struct capture *capture) {
	struct line_name name;
	snprintf(name.text, sizeof(name.text), "line.%u", (unsigned)capture->row);
	return name;
}

static void unsave(struct capture *capture) {
	struct output_row *row = capture_row(capture);
	if (row->has_line) {
		unlinkat(capture_logger(capture)->pipes.folder, line_name(capture).text, 0);
		row->has_line = false;
	}
}

/* Returns how much it moved from the pipe to the file. */
static size_t save(struct capture *capture, size_t offset, size_t size) {
	int folder = capture_logger(capture)->pipes.folder;
	if (folder < 0 || capture->line->unsaved) {
		return 0;
	}
	int flags = O_WRONLY | O_CLOEXEC | O_NOFOLLOW | (offset == 0 ? O_CREAT | O_TRUNC : 0);
	[[gnu::cleanup(fd_close)]] int file = openat(folder, line_name(capture).text, flags, 0600);
	if (file < 0) {
		return 0;
	}
	capture_row(capture)->has_line = true;
	loff_t at = (loff_t)offset;
	ssize_t moved = splice(capture->readable.fd, nullptr, file, &at, size, SPLICE_F_NONBLOCK);
	return moved < 0 ? 0 : (size_t)moved;
}

/* How much of `bytes` belongs to a line that has `room` left, and whether that ends it. */
static size_t measure(const char *bytes, size_t size, size_t room, bool *ends) {
	const char *newline = memchr(bytes, '\n', size <= room ? size : room + 1);
	*ends = newline != nullptr || size > room;
	if (newline != nullptr) {
		return (size_t)(newline - bytes) + 1;
	}
	if (size <= room) {
		return size;
	}
	/* A split falls between characters. */
	for (size_t back = 0; back <= UTF8_TAIL_MAX && back <= room; back++) {
		if ((bytes[room - back] & 0xc0) != 0x80) {
			return room - back;
		}
	}
	return room;
}

/* Makes sure of room for `size` more bytes and a newline. */
static bool reserve(struct capture *capture, size_t size) {
	if (capture->line == nullptr) {
		if ((capture->line = malloc(sizeof(struct line))) == nullptr) {
			return false;
		}
		*capture->line = (struct line){.capture = capture,
		                               .id = ++capture_logger(capture)->line_count};
	}
	struct buf *text = &capture->line->text;
	if (buf_reserve(text, size + 1) != nullptr) {
		return true;
	}
	text->failed = false;
	if (text->length == 0) {
		line_free(capture);
	}
	return false;
}

ssize_t line_extend(struct capture *capture, const char *bytes, size_t size) {
	size_t stored = capture->line != nullptr ? capture->line->text.length : 0;
	bool ends = false;
	size = measure(bytes, size, LOG_LINE_MAX - stored, &ends);
	if (!reserve(capture, size)) {
		return -ENOMEM;
	}
	struct line *line = capture->line;
	buf_add(&line->text, bytes, size);
	size_t moved = save(capture, stored, size);
	if (moved < size) {
		line->unsaved = true;
		unsave(capture);
		peek_discard(&capture_logger(capture)->peek, capture->readable.fd, size - moved);
	}
	if (ends) {
		line_end(line);
	}
	return (ssize_t)size;
}

void line_end(struct line *line) {
	if (line->text.data[line->text.length - 1] != '\n') {
		buf_add_char(&line->text, '\n');
	}
	line->ended = true;
	list_remove(&line->link);
}

void line_free(struct capture *capture) {
	if (capture->line != nullptr) {
		list_remove(&capture->line->link);
		buf_finish(&capture->line->text);
		free(capture->line);
		capture->line = nullptr;
	}
}

void line_drop(struct capture *capture) {
	unsave(capture);
	line_free(capture);
}

void line_save_again(struct capture *capture) {
	struct error ignored;
	if (capture->line != nullptr && !capture->line->unsaved) {
		capture->line->unsaved =
			folder_write(capture_logger(capture)->pipes.folder, line_name(capture).text,
		                     &capture->line->text, &ignored) < 0;
	}
}

int line_restore(struct capture *capture) {
	if (!capture_row(capture)->has_line) {
		return 0;
	}
	struct logger *logger = capture_logger(capture);
	char *bytes = logger->peek.bytes;
	[[gnu::cleanup(fd_close)]]
	int file = openat(logger->pipes.folder, line_name(capture).text,
	                  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	ssize_t got = file < 0 ? 0 : TEMP_FAILURE_RETRY(read(file, bytes, LOG_LINE_MAX + 1));
	if (got <= 0) {
		unsave(capture);
		return 0;
	}
	bool ends = false;
	size_t size = measure(bytes, (size_t)got, LOG_LINE_MAX, &ends);
	if (!reserve(capture, size)) {
		return -ENOMEM;
	}
	buf_add(&capture->line->text, bytes, size);
	if (ends) {
		line_end(capture->line);
	}
	return 0;
}

struct batch capture_batch(const struct capture *capture) {
	return (struct batch){
		.service = capture->service,
		.instance = capture_row(capture)->instance,
		.stream = capture_row(capture)->stream,
		.time_ms = clock_wall_ms(),
	};
}

struct open_line line_format(struct buf *text, const struct line *line, const struct style *style,
                             const struct open_line *open, size_t start) {
	bool continues = line_continues(line, open);
	struct batch batch = capture_batch(line->capture);
	batch.bytes = line->text.data + (continues ? open->size : start);
	batch.size = (size_t)(line->text.data + line->text.length - batch.bytes);
	format_part(text, &batch, continues ? nullptr : style);
	/* A line that is not there from its start is repeated whole when it ends. */
	return line->ended || (!continues && start > 0)
	               ? (struct open_line){0}
	               : (struct open_line){line->id, line->text.length};
}

size_t line_repeat_start(const struct line *line) {
	return line->shown > REPEATED_MAX ? line->shown : 0;
}
