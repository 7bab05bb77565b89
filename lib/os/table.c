#include "os/table.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "os/fd.h"
#include "os/fdstore.h"
#include "os/folder.h"
#include "os/table_file.h"

constexpr int GROWTH_BYTES = 4096;

static struct table *open_tables;

static size_t bytes_for(const struct table *table, size_t rows) {
	return sizeof(struct table_header) + rows * table->row_size;
}

static void set_pending_size(struct table_header *head, size_t size) {
	atomic_signal_fence(memory_order_seq_cst);
	__atomic_store_n(&head->pending_size, (uint32_t)size, __ATOMIC_RELEASE);
	atomic_signal_fence(memory_order_seq_cst);
}

/* Takes over `fd`, if it is not negative, in place of the file that the table had. */
static int map(struct table *table, int fd, struct error *error) {
	struct stored_fd stored = {};
	int result = fd >= 0 ? fdstore_add(&stored, fd) : 0;
	if (result < 0) {
		return error_system(error, -result, "cannot open state file \"%s\"", table->name);
	}
	int flags = fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	void *memory =
		mmap(table->head, bytes_for(table, table->row_limit), PROT_READ | PROT_WRITE,
	             flags | (table->head != nullptr ? MAP_FIXED : 0), fd >= 0 ? stored.fd : -1, 0);
	if (memory == MAP_FAILED) {
		fdstore_close(&stored);
		return error_system(error, errno, "cannot map state file \"%s\"", table->name);
	}
	fdstore_close(&table->file);
	table->file = stored;
	table->head = memory;
	return 0;
}

int table_open_as(struct table *table, int folder, const struct table_format *format,
                  struct error *error) {
	*table = (struct table){
		.name = format->name, .row_size = format->row_size, .row_limit = format->row_limit};
	int fd = folder >= 0 ? table_file_open(folder, format, error) : -1;
	int result = folder >= 0 && fd < 0 ? fd : map(table, fd, error);
	if (table->head == nullptr) {
		return result;
	}
	struct table_header *head = table->head;
	table->row_count = head->row_count;
	if (head->pending_size > 0) {
		memcpy((char *)head + head->pending_offset, head->pending, head->pending_size);
		table_commit(table);
	}
	if (folder >= 0) {
		table->next = open_tables;
		open_tables = table;
	}
	return 0;
}

int table_open(struct table *table, int folder, const char *name, size_t row_size, size_t row_limit,
               struct error *error) {
	struct table_format format = {.name = name, .row_size = row_size, .row_limit = row_limit};
	return table_open_as(table, folder, &format, error);
}

void table_close(struct table *table) {
	if (table->head == nullptr) {
		return;
	}
	for (struct table **link = &open_tables; *link != nullptr; link = &(*link)->next) {
		if (*link == table) {
			*link = table->next;
			break;
		}
	}
	munmap(table->head, bytes_for(table, table->row_limit));
	fdstore_close(&table->file);
	table->head = nullptr;
}

int table_reserve(struct table *table, size_t count, struct error *error) {
	if (count <= table->row_count) {
		return 0;
	}
	if (count > table->row_limit) {
		return error_set(error, ENOSPC, "the saved state is full");
	}
	/* Growing row by row must not cost a write each time. */
	size_t ahead = table->row_count + table->row_count / 8 + GROWTH_BYTES / table->row_size;
	count = count > ahead ? count : ahead < table->row_limit ? ahead : table->row_limit;
	/* With real zeros, unlike fallocate, the pages are cached and mapping them is cheap. */
	static const char zeros[GROWTH_BYTES];
	size_t end = bytes_for(table, count);
	for (size_t at = bytes_for(table, table->row_count); table->file.fd > 0 && at < end;) {
		size_t size = end - at < sizeof(zeros) ? end - at : sizeof(zeros);
		ssize_t written =
			TEMP_FAILURE_RETRY(pwrite(table->file.fd, zeros, size, (off_t)at));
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

void table_edit(struct table *table, void *bytes, size_t size) {
	struct table_header *head = table->head;
	uint64_t offset = (uint64_t)((char *)bytes - (char *)head);
	if (head->pending_size != size || head->pending_offset != offset) {
		table_commit(table);
		memcpy(head->pending, bytes, size);
		head->pending_offset = offset;
		set_pending_size(head, size);
	}
}

void table_commit(struct table *table) {
	set_pending_size(table->head, 0);
}

void table_write(struct table *table, void *destination, const void *bytes, size_t size) {
	table_edit(table, destination, size);
	memcpy(destination, bytes, size);
	table_commit(table);
}

bool tables_are_in(int folder) {
	for (const struct table *table = open_tables; table != nullptr; table = table->next) {
		if (!folder_has(folder, table->name, table->file.fd)) {
			return false;
		}
	}
	return true;
}

int tables_move_to(int folder, struct error *error) {
	int result = 0;
	for (struct table *table = open_tables; result == 0 && table != nullptr;
	     table = table->next) {
		if (folder_has(folder, table->name, table->file.fd)) {
			continue;
		}
		struct buf rows = {.data = (char *)table->head,
		                   .length = bytes_for(table, table->row_count)};
		result = folder_write(folder, table->name, &rows, error);
		if (result == 0) {
			int fd = openat(folder, table->name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
			result = fd < 0 ? error_system(error, errno, "cannot open %s", table->name)
			                : map(table, fd, error);
		}
	}
	return result;
}
