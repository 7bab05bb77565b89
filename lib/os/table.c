#include "os/table.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "os/fd.h"

constexpr int GROWTH_BYTES = 4096;

static const char magic[8] = {'l', 'a', 's', 't', 'c', 'a', 'l', 'l'};

struct table_head {
	char magic[8];
	uint32_t version, row_size;
	uint32_t row_count;
	/* A write under way, which whoever opens the table next finishes. */
	_Atomic uint32_t pending_size;
	uint64_t pending_offset;
	char pending[512];
};

static size_t bytes_for(const struct table *table, size_t rows) {
	return sizeof(struct table_head) + rows * table->row_size;
}

static void finish_write(struct table_head *head) {
	memcpy((char *)head + head->pending_offset, head->pending, head->pending_size);
	atomic_store_explicit(&head->pending_size, 0, memory_order_release);
}

static struct table_head empty_head(const struct table *table) {
	struct table_head head = {.version = 1, .row_size = (uint32_t)table->row_size};
	memcpy(head.magic, magic, sizeof(magic));
	return head;
}

static int check_head(const struct table *table, const struct table_head *head, size_t file_size,
                      struct error *error) {
	if (file_size < sizeof(*head) || memcmp(head->magic, magic, sizeof(magic)) != 0) {
		return error_set(error, EBADMSG, "it is damaged");
	}
	if (head->version != 1) {
		return error_set(error, EPROTO,
		                 "it has format version %u, and this lastcall reads %d",
		                 head->version, 1);
	}
	size_t used = bytes_for(table, head->row_count);
	bool bad_write =
		head->pending_size > 0 &&
		(head->pending_size > TABLE_WRITE_MAX || head->pending_offset < sizeof(*head) ||
	         head->pending_offset > used - head->pending_size);
	if (head->row_size != table->row_size || head->row_count > table->row_limit ||
	    used > file_size || bad_write) {
		return error_set(error, EBADMSG, "it is damaged");
	}
	return 0;
}

static int open_file(struct table *table, int folder, const char *name, int flags,
                     struct error *error) {
	table->fd = openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
	struct stat file;
	if (table->fd < 0 || fstat(table->fd, &file) < 0) {
		return error_system(error, errno, "cannot open it");
	}
	if (!S_ISREG(file.st_mode) || file.st_uid != geteuid() || (file.st_mode & 077) != 0) {
		return error_set(error, EPERM, "it belongs to another user, or is open to others");
	}
	struct table_head head = empty_head(table);
	if (file.st_size == 0) {
		ssize_t written = pwrite(table->fd, &head, sizeof(head), 0);
		return written == sizeof(head) ? 0
		                               : error_system(error, written < 0 ? errno : ENOSPC,
		                                              "cannot write it");
	}
	if (pread(table->fd, &head, sizeof(head), 0) < 0) {
		return error_system(error, errno, "cannot read it");
	}
	return check_head(table, &head, (size_t)file.st_size, error);
}

static int map(struct table *table, struct error *error) {
	int flags = table->fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	size_t size = bytes_for(table, table->row_limit);
	void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, table->fd, 0);
	if (memory == MAP_FAILED) {
		return error_system(error, errno, "cannot map it");
	}
	table->head = memory;
	table->row_count = table->head->row_count;
	if (table->head->pending_size > 0) {
		finish_write(table->head);
	}
	return 0;
}

int table_open(struct table *table, int folder, const char *name, size_t row_size, size_t row_limit,
               struct error *error) {
	*table = (struct table){.fd = -1, .row_size = row_size, .row_limit = row_limit};
	int result = folder >= 0 ? open_file(table, folder, name, O_RDWR | O_CREAT, error) : 0;
	if (result == 0) {
		result = map(table, error);
	}
	if (result < 0) {
		fd_close(&table->fd);
		return error_wrap(error, -result, "state file \"%s\"", name);
	}
	return 0;
}

int table_check(int folder, const char *name, size_t row_size, struct error *error) {
	struct table table = {.row_size = row_size, .row_limit = UINT32_MAX};
	int result = open_file(&table, folder, name, O_RDONLY, error);
	fd_close(&table.fd);
	return result < 0 ? error_wrap(error, -result, "state file \"%s\"", name) : 0;
}

int table_read(int folder, const char *name, void *row, size_t row_size) {
	[[gnu::cleanup(fd_close)]] int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return pread(fd, row, row_size, sizeof(struct table_head)) == (ssize_t)row_size ? 0 : -EIO;
}

void table_close(struct table *table) {
	if (table->head != nullptr) {
		munmap(table->head, bytes_for(table, table->row_limit));
		fd_close(&table->fd);
		table->head = nullptr;
	}
}

int table_reserve(struct table *table, size_t count, struct error *error) {
	if (count <= table->row_count) {
		return 0;
	}
	if (count > table->row_limit) {
		return error_set(error, ENOSPC, "the saved state is full");
	}
	count += GROWTH_BYTES / table->row_size + count / 8;
	count = count < table->row_limit ? count : table->row_limit;
	/* Real zeros rather than fallocate: the pages are then cached, and mapping them is cheap.
	 */
	static const char zeros[GROWTH_BYTES];
	size_t end = bytes_for(table, count);
	for (size_t at = bytes_for(table, table->row_count); table->fd >= 0 && at < end;) {
		size_t size = end - at < sizeof(zeros) ? end - at : sizeof(zeros);
		ssize_t written = TEMP_FAILURE_RETRY(pwrite(table->fd, zeros, size, (off_t)at));
		if (written <= 0) {
			return error_system(error, errno, "cannot grow the saved state");
		}
		at += (size_t)written;
	}
	table->head->row_count = (uint32_t)count;
	table->row_count = count;
	return 0;
}

void table_refresh(struct table *table) {
	table->row_count = table->head->row_count;
}

void *table_row(const struct table *table, size_t index) {
	return (char *)table->head + bytes_for(table, index);
}

void table_write(struct table *table, void *place, const void *bytes, size_t size) {
	struct table_head *head = table->head;
	memcpy(head->pending, bytes, size);
	head->pending_offset = (uint64_t)((char *)place - (char *)head);
	atomic_store_explicit(&head->pending_size, (uint32_t)size, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	finish_write(head);
	atomic_signal_fence(memory_order_seq_cst);
}
