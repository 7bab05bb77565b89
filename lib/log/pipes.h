/* What the next supervisor must know about output: a row for each pipe, and the write under way. */
#ifndef LOG_PIPES_H
#define LOG_PIPES_H

#include "os/fdstore.h"
#include "os/table.h"
#include "state/output.h"

/* Two streams for each instance, and as many again that are closed. */
constexpr int OUTPUT_ROW_LIMIT = 4 * INSTANCE_ID_LIMIT;

struct pipe_table {
	int folder;
	struct table table;
	struct capture **captures; /* by row */
	size_t capture_count;
	struct terminal **terminals; /* by the row of their pipe */
	size_t terminal_count;
	size_t first_free;
	uint32_t *by_instance; /* during recovery: the open row of each instance and stream, or 0 */
	volatile struct pending_write *pending;
	struct pending_write unsaved; /* stands in where there is no state folder */
	struct pending_write found;   /* as the last supervisor left it */
};

[[nodiscard]] int pipes_init(struct pipe_table *pipes, int folder, struct error *error);
void pipes_finish(struct pipe_table *pipes);

static inline struct output_row *pipes_row(const struct pipe_table *pipes, size_t index) {
	return table_row(&pipes->table, index);
}

/* Returns the index of the first of `count` (1 or 2) zeroed rows, or a negative errno. */
[[nodiscard]] int pipes_take_rows(struct pipe_table *pipes, size_t count, struct error *error);
/* Closes its pipe and its terminal too. */
void pipes_free_row(struct pipe_table *pipes, size_t index);
/* Stores the state after all earlier stores to the row, and before all later ones. */
void pipes_set_state(struct output_row *row, enum row_state state);
/* The row that the last supervisor left open for this instance, 0 if none, or -ENOMEM. */
int pipes_find_row(struct pipe_table *pipes, uint32_t instance_id, unsigned stream);
void pipes_end_recovery(struct pipe_table *pipes);

#endif
