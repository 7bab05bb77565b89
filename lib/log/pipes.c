#include "log/pipes.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static int reserve(struct pipe_table *pipes, size_t count, struct error *error) {
	int result = 0;
	if (pipes->table.head == nullptr) {
		result = table_open(&pipes->table, pipes->folder, "output",
		                    sizeof(struct output_row), OUTPUT_ROW_LIMIT, error);
	}
	if (result == 0) {
		result = table_reserve(&pipes->table, count, error);
	}
	size_t rows = pipes->table.row_count;
	if (result < 0 || rows == pipes->capture_count) {
		return result;
	}
	struct capture **captures =
		array_extend(pipes->captures, &pipes->capture_count, rows, sizeof(void *));
	if (captures == nullptr) {
		return error_no_memory(error);
	}
	pipes->captures = captures;
	return 0;
}

int pipes_init(struct pipe_table *pipes, int folder, struct error *error) {
	*pipes = (struct pipe_table){
		.folder = folder, .first_free = FIRST_ROW, .pending = &pipes->unsaved};
	if (folder < 0) {
		return 0;
	}
	int result = reserve(pipes, FIRST_ROW, error);
	if (result == 0) {
		pipes->pending = table_row(&pipes->table, 0);
		pipes->found = *pipes->pending;
	}
	return result;
}

void pipes_finish(struct pipe_table *pipes) {
	pipes_end_recovery(pipes);
	table_close(&pipes->table);
	free(pipes->captures);
	free(pipes->terminals);
}

static bool in_use(const struct pipe_table *pipes, size_t index) {
	if (index >= pipes->capture_count) {
		return false;
	}
	const struct output_row *row = pipes_row(pipes, index);
	return row->state != ROW_FREE ||
	       (index > FIRST_ROW && row[-1].state != ROW_FREE && row[-1].has_terminal);
}

int pipes_take_rows(struct pipe_table *pipes, size_t count, struct error *error) {
	while (in_use(pipes, pipes->first_free)) {
		pipes->first_free++;
	}
	size_t index = pipes->first_free;
	while (in_use(pipes, index) || in_use(pipes, index + count - 1)) {
		index++;
	}
	int result = reserve(pipes, index + count, error);
	if (result < 0) {
		return result;
	}
	memset(pipes_row(pipes, index), 0, count * sizeof(struct output_row));
	return (int)index;
}

void pipes_set_state(struct output_row *row, enum row_state state) {
	atomic_signal_fence(memory_order_seq_cst);
	row->state = (uint8_t)state;
	atomic_signal_fence(memory_order_seq_cst);
}

void pipes_free_row(struct pipe_table *pipes, size_t index) {
	struct output_row *row = pipes_row(pipes, index);
	pipes_set_state(row, ROW_FREE);
	fdstore_close(&row->pipe);
	if (row->has_terminal) {
		fdstore_close(&row[1].pipe);
	}
	pipes->captures[index] = nullptr;
	pipes->first_free = index < pipes->first_free ? index : pipes->first_free;
}

int pipes_find_row(struct pipe_table *pipes, uint32_t instance_id, unsigned stream) {
	if (pipes->by_instance == nullptr) {
		pipes->by_instance = calloc(INSTANCE_ID_LIMIT, 2 * sizeof(uint32_t));
		if (pipes->by_instance == nullptr) {
			return -ENOMEM;
		}
		for (size_t index = FIRST_ROW; index < pipes->capture_count; index++) {
			const struct output_row *row = pipes_row(pipes, index);
			if (row->state == ROW_OPEN && row->instance_id < INSTANCE_ID_LIMIT) {
				pipes->by_instance[2 * row->instance_id + row->stream] =
					(uint32_t)index;
			}
		}
	}
	uint32_t index =
		instance_id < INSTANCE_ID_LIMIT ? pipes->by_instance[2 * instance_id + stream] : 0;
	bool waiting = index > 0 && pipes->captures[index] == nullptr &&
	               pipes_row(pipes, index)->state == ROW_OPEN;
	return waiting ? (int)index : 0;
}

void pipes_end_recovery(struct pipe_table *pipes) {
	free(pipes->by_instance);
	pipes->by_instance = nullptr;
}
