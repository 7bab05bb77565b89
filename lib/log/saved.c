#include "log/saved.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Two streams for each owner, and as many again that are closed. */
#define ROW_LIMIT (4 * OWNER_LIMIT)

_Static_assert(sizeof(struct journal) <= FIRST_ROW * sizeof(struct output_row), "journal fits");

static int reserve(struct saved *saved, size_t count, struct error *error) {
	int result = 0;
	if (saved->table.head == NULL) {
		result = table_open(&saved->table, saved->folder, "output",
		                    sizeof(struct output_row), ROW_LIMIT, error);
	}
	if (result == 0) {
		result = table_reserve(&saved->table, count, error);
	}
	size_t rows = saved->table.row_count;
	if (result < 0 || rows == saved->capture_count) {
		return result;
	}
	struct capture **captures = reallocarray(saved->captures, rows, sizeof(void *));
	if (captures == NULL) {
		return error_no_memory(error);
	}
	memset(captures + saved->capture_count, 0, (rows - saved->capture_count) * sizeof(void *));
	saved->captures = captures;
	saved->capture_count = rows;
	return 0;
}

int saved_init(struct saved *saved, int folder, struct error *error) {
	*saved = (struct saved){
		.folder = folder, .first_free = FIRST_ROW, .journal = &saved->unsaved};
	if (folder < 0) {
		return 0;
	}
	int result = reserve(saved, FIRST_ROW, error);
	if (result == 0) {
		saved->journal = table_row(&saved->table, 0);
		saved->found = *saved->journal;
	}
	return result;
}

void saved_finish(struct saved *saved) {
	saved_end_recovery(saved);
	table_close(&saved->table);
	free(saved->captures);
}

int saved_take_row(struct saved *saved, struct error *error) {
	size_t index = saved->first_free;
	while (index < saved->capture_count && saved_row(saved, index)->state != ROW_FREE) {
		index++;
	}
	saved->first_free = index;
	int result = reserve(saved, index + 1, error);
	if (result < 0) {
		return result;
	}
	*saved_row(saved, index) = (struct output_row){0};
	return (int)index;
}

void saved_set_state(struct output_row *row, enum row_state state) {
	atomic_signal_fence(memory_order_seq_cst);
	row->state = (uint8_t)state;
	atomic_signal_fence(memory_order_seq_cst);
}

void saved_free_row(struct saved *saved, size_t index) {
	struct output_row *row = saved_row(saved, index);
	saved_set_state(row, ROW_FREE);
	held_close(&row->pipe);
	saved->captures[index] = NULL;
	saved->first_free = index < saved->first_free ? index : saved->first_free;
}

int saved_find_row(struct saved *saved, uint32_t owner, unsigned stream) {
	if (saved->by_owner == NULL) {
		saved->by_owner = calloc(OWNER_LIMIT, 2 * sizeof(uint32_t));
		if (saved->by_owner == NULL) {
			return -ENOMEM;
		}
		for (size_t index = FIRST_ROW; index < saved->capture_count; index++) {
			const struct output_row *row = saved_row(saved, index);
			if (row->state == ROW_OPEN && row->owner < OWNER_LIMIT) {
				saved->by_owner[2 * row->owner + row->stream] = (uint32_t)index;
			}
		}
	}
	uint32_t index = owner < OWNER_LIMIT ? saved->by_owner[2 * owner + stream] : 0;
	bool waiting = index > 0 && saved->captures[index] == NULL &&
	               saved_row(saved, index)->state == ROW_OPEN;
	return waiting ? (int)index : 0;
}

void saved_end_recovery(struct saved *saved) {
	free(saved->by_owner);
	saved->by_owner = NULL;
}
