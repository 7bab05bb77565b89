#include "os/table_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "os/fd.h"
#include "os/folder.h"

#define CHECK_FILE "check"
constexpr size_t HEADER_SIZE = sizeof(struct table_header);

static struct table_header header_for(const struct table_format *format, uint32_t row_count) {
	struct table_header header = {
		.magic = TABLE_MAGIC,
		.version = STATE_VERSION,
		.row_size = (uint32_t)format->row_size,
		.row_count = row_count,
	};
	memcpy(header.record_starts, format->record_starts, sizeof(header.record_starts));
	return header;
}

/* The offset in a row at which a record starts; past the last record, the row's size. */
static size_t record_start(const struct table_header *header, size_t index) {
	return index == 0                              ? 0
	       : header->record_starts[index - 1] != 0 ? header->record_starts[index - 1]
	                                               : header->row_size;
}

static size_t record_size(const struct table_header *header, size_t index) {
	return record_start(header, index + 1) - record_start(header, index);
}

static bool needs_own_conversion(const struct table_header *header,
                                 const struct table_format *format) {
	return header->version == 1 && format->from_version1 != nullptr;
}

static bool header_is_sound(const struct table_header *header, const struct table_format *format,
                            uint64_t file_size) {
	uint64_t used = HEADER_SIZE + (uint64_t)header->row_count * header->row_size;
	bool sound = header->row_size > 0 && header->row_count <= format->row_limit &&
	             used <= file_size && header->record_starts[ROW_RECORDS_MAX] == 0;
	for (size_t i = 0; i <= ROW_RECORDS_MAX; i++) {
		sound = sound && record_start(header, i) <= record_start(header, i + 1);
	}
	if (header->pending_size > 0) {
		sound = sound && header->pending_size <= TABLE_WRITE_MAX &&
		        header->pending_offset >= HEADER_SIZE &&
		        header->pending_offset <= used - header->pending_size;
	}
	return sound && (!needs_own_conversion(header, format) ||
	                 header->row_size == format->version1_row_size);
}

static int read_header(int fd, const struct table_format *format, uint64_t file_size,
                       struct table_header *header, struct error *error) {
	ssize_t size = pread(fd, header, HEADER_SIZE, 0);
	if (size < 0) {
		return error_system(error, errno, "cannot read it");
	}
	if (size != HEADER_SIZE || memcmp(header->magic, TABLE_MAGIC, sizeof(header->magic)) != 0) {
		return error_set(error, EBADMSG, "it is damaged");
	}
	if (header->version == 0 || header->version > STATE_VERSION) {
		return error_set(error, EPROTO,
		                 "it has format version %u, and this lastcall reads up to %u",
		                 header->version, STATE_VERSION);
	}
	if (header->version == 1) {
		memset(header->record_starts, 0, sizeof(header->record_starts));
	}
	if (!header_is_sound(header, format, file_size)) {
		return error_set(error, EBADMSG, "it is damaged");
	}
	struct table_header ours = header_for(format, 0);
	for (size_t i = 0; !needs_own_conversion(header, format) && i <= ROW_RECORDS_MAX; i++) {
		if (record_size(header, i) > record_size(&ours, i)) {
			return error_set(error, EPROTO, "it is from a later version of lastcall");
		}
	}
	return 0;
}

/* An empty file is a table with no rows, and gives a header of version 0. */
static int open_checked(int folder, const struct table_format *format, int flags,
                        struct table_header *header, struct error *error) {
	[[gnu::cleanup(fd_close)]] int fd =
		openat(folder, format->name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	struct stat file;
	*header = (struct table_header){};
	if (fd < 0 || fstat(fd, &file) < 0) {
		return error_system(error, errno, "cannot open it");
	}
	if (!S_ISREG(file.st_mode) || file.st_uid != geteuid() || (file.st_mode & 077) != 0) {
		return error_set(error, EPERM, "it belongs to another user, or is open to others");
	}
	int result = file.st_size > 0
	                     ? read_header(fd, format, (uint64_t)file.st_size, header, error)
	                     : 0;
	return result < 0 ? result : fd_take(&fd);
}

static bool is_current(const struct table_header *header, const struct table_format *format) {
	return header->row_size == format->row_size && !needs_own_conversion(header, format) &&
	       memcmp(header->record_starts, format->record_starts,
	              sizeof(header->record_starts)) == 0;
}

/* Gives the whole file as this version would have written it. */
static int convert(int fd, const struct table_header *old, const struct table_format *format,
                   struct buf *file, struct error *error) {
	struct table_header header = header_for(format, old->row_count);
	size_t old_size = (size_t)old->row_count * old->row_size;
	size_t size = old->row_count * format->row_size;
	[[gnu::cleanup(buf_finish)]] struct buf old_file = {};
	char *from = buf_reserve(&old_file, old_size);
	buf_add(file, &header, HEADER_SIZE);
	char *to = buf_reserve(file, size);
	if (from == nullptr || to == nullptr) {
		return error_no_memory(error);
	}
	if (pread(fd, from, old_size, HEADER_SIZE) != (ssize_t)old_size) {
		return error_set(error, EIO, "cannot read it");
	}
	if (old->pending_size > 0) {
		memcpy(from + (old->pending_offset - HEADER_SIZE), old->pending, old->pending_size);
	}
	memset(to, 0, size);
	buf_commit(file, size);
	for (size_t row = 0; row < old->row_count;
	     row++, from += old->row_size, to += format->row_size) {
		if (needs_own_conversion(old, format)) {
			format->from_version1(to, from);
			continue;
		}
		for (size_t i = 0; i <= ROW_RECORDS_MAX; i++) {
			memcpy(to + record_start(&header, i), from + record_start(old, i),
			       record_size(old, i));
		}
	}
	return 0;
}

/* The header goes last: until then, the file is a whole table of its old format. */
static int write_in_place(int fd, const struct buf *file, struct error *error) {
	size_t size = file->length - HEADER_SIZE;
	errno = ENOSPC;
	return pwrite(fd, file->data + HEADER_SIZE, size, HEADER_SIZE) == (ssize_t)size &&
	                       pwrite(fd, file->data, HEADER_SIZE, 0) == HEADER_SIZE
	               ? 0
	               : error_system(error, errno, "cannot write it");
}

static int name_file(int result, const struct table_format *format, struct error *error) {
	return result < 0 ? error_wrap(error, -result, "state file \"%s\"", format->name) : result;
}

static int open_current(int folder, const struct table_format *format, struct error *error) {
	struct table_header header;
	[[gnu::cleanup(fd_close)]] int fd =
		open_checked(folder, format, O_RDWR | O_CREAT, &header, error);
	if (fd < 0 || is_current(&header, format)) {
		return fd_take(&fd);
	}
	[[gnu::cleanup(buf_finish)]] struct buf file = {};
	int result = convert(fd, &header, format, &file, error);
	/* A lone record only grows, and the last supervisor's keeper must go on seeing it. */
	if (header.row_count == 0 || (header.row_count == 1 && format->record_starts[0] == 0)) {
		result = result < 0 ? result : write_in_place(fd, &file, error);
		return result < 0 ? result : fd_take(&fd);
	}
	result = result < 0 ? result : folder_write(folder, format->name, &file, error);
	return result < 0 ? result : open_checked(folder, format, O_RDWR, &header, error);
}

int table_file_open(int folder, const struct table_format *format, struct error *error) {
	return name_file(open_current(folder, format, error), format, error);
}

int table_file_check(int folder, const struct table_format *format, struct error *error) {
	struct table_header header;
	[[gnu::cleanup(fd_close)]] int fd = open_checked(folder, format, O_RDONLY, &header, error);
	if (fd < 0 || is_current(&header, format)) {
		return name_file(fd < 0 ? fd : 0, format, error);
	}
	[[gnu::cleanup(buf_finish)]] struct buf file = {};
	int result = convert(fd, &header, format, &file, error);
	if (result == 0) {
		result = folder_write(folder, CHECK_FILE, &file, error);
		unlinkat(folder, CHECK_FILE, 0);
	}
	return name_file(result, format, error);
}

int table_file_read(int folder, const struct table_format *format, void *row, struct error *error) {
	struct table_header header;
	[[gnu::cleanup(fd_close)]] int fd = open_checked(folder, format, O_RDONLY, &header, error);
	memset(row, 0, format->row_size);
	if (fd >= 0 && header.row_count > 0 && pread(fd, row, header.row_size, HEADER_SIZE) < 0) {
		return name_file(error_system(error, errno, "cannot read it"), format, error);
	}
	return name_file(fd < 0 ? fd : 0, format, error);
}

void table_file_restore(int folder, int fd) {
	char magic[sizeof(TABLE_MAGIC) - 1];
	if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    memcmp(magic, TABLE_MAGIC, sizeof(magic)) != 0) {
		return;
	}
	char link[32];
	char path[PATH_MAX + 16] = "";
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	char *name = readlink(link, path, sizeof(path) - 1) > 0 ? basename(path) : path;
	name[strcspn(name, " ")] = '\0'; /* " (deleted)" */
	[[gnu::cleanup(buf_finish)]] struct buf file = {};
	struct error reported_when_opened;
	if (name[0] != '\0' && faccessat(folder, name, F_OK, 0) < 0 &&
	    folder_read_fd(fd, &file) == 0) {
		(void)folder_write(folder, name, &file, &reported_when_opened);
	}
}
