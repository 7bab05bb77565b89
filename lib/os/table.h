/*
 * A mapped file of equal rows that outlives the supervisor's death, though not a reboot. Rows
 * never move, and start zeroed.
 */
#ifndef OS_TABLE_H
#define OS_TABLE_H

#include "base/error.h"
#include "state/format.h"

struct table {
	struct table_head *head;
	int fd;
	size_t row_size, row_limit;
	size_t row_count; /* rows that may be touched */
};

/*
 * Opens or creates `name` in the state folder; with a negative `folder`, the rows are plain
 * memory. -EBADMSG: damaged. -EPROTO: another format version. -EPERM: not private to this user.
 */
[[nodiscard]] int table_open(struct table *table, int folder, const char *name, size_t row_size,
                             size_t row_limit, struct error *error);
/* These two leave the file as it is, for its owner may be running. table_read gives the first row.
 */
[[nodiscard]] int table_check(int folder, const char *name, size_t row_size, struct error *error);
int table_read(int folder, const char *name, void *row, size_t row_size);
/* Accepts a zeroed table. */
void table_close(struct table *table);
/* Makes at least `count` rows usable. Their space is taken now, so a full disk shows here. */
[[nodiscard]] int table_reserve(struct table *table, size_t count, struct error *error);
/* For a process that shares the mapping: sees the rows that were added since it was forked. */
void table_refresh(struct table *table);
void *table_row(const struct table *table, size_t index);
/* Copies up to TABLE_WRITE_MAX bytes into a row: whole or not at all, whenever SIGKILL comes. */
void table_write(struct table *table, void *place, const void *bytes, size_t size);

#endif
