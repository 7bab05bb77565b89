/*
 * A mapped file of equal rows that outlives the supervisor's death, though not a reboot. Rows never
 * move, and start zeroed. state/format.h describes the file.
 */
#ifndef OS_TABLE_H
#define OS_TABLE_H

#include "base/error.h"
#include "state/format.h"
#include "state/handles.h"

struct table {
	struct table_header *head;
	struct table *next; /* of those that have a file */
	const char *name;
	struct stored_fd file; /* the keeper has it, even if it is deleted */
	size_t row_size, row_limit;
	size_t row_count; /* rows that may be touched */
};

/*
 * Opens or creates a table in the state folder, and converts one from an earlier version. With a
 * negative `folder`, the rows are plain memory. The table must stay where it is until it is closed.
 * -EBADMSG: damaged. -EPROTO: from a later version. -EPERM: not private to this user.
 */
[[nodiscard]] int table_open_as(struct table *table, int folder, const struct table_format *format,
                                struct error *error);
/* The same, where a row is one record. */
[[nodiscard]] int table_open(struct table *table, int folder, const char *name, size_t row_size,
                             size_t row_limit, struct error *error);
/* Accepts a zeroed table. */
void table_close(struct table *table);
/* Makes at least `count` rows usable. Their space is taken now, so a full disk shows here. */
[[nodiscard]] int table_reserve(struct table *table, size_t count, struct error *error);
/* For a process that shares the mapping: sees the rows that were added since it was forked. */
void table_refresh(struct table *table);
void *table_row(const struct table *table, size_t index);
/*
 * Lets up to TABLE_WRITE_MAX bytes of a row be changed in place. If SIGKILL comes before
 * table_commit or an edit of other bytes, whoever opens the table next undoes the changes.
 */
void table_edit(struct table *table, void *bytes, size_t size);
void table_commit(struct table *table);
/* An edit and its commit: whole or not at all. */
void table_write(struct table *table, void *destination, const void *bytes, size_t size);

/* Whether every open table is the file of its name in `folder`. */
bool tables_are_in(int folder);
/* Makes that so. Their rows keep their addresses, but are no longer shared with other processes. */
[[nodiscard]] int tables_move_to(int folder, struct error *error);

#endif
