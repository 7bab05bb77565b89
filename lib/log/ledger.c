#include "log/ledger.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"

/* Two streams for each owner, and as many again that are closed. */
constexpr int ROW_LIMIT = 4 * OWNER_LIMIT;

static_assert(sizeof(struct journal) <= FIRST_ROW * sizeof(struct output_row), "journal fits");

static int reserve(struct ledger *ledger, size_t count, struct error *error) {
	int result = 0;
	if (ledger->table.head == nullptr) {
		result = table_open(&ledger->table, ledger->folder, "output",
		                    sizeof(struct output_row), ROW_LIMIT, error);
	}
	if (result == 0) {
		result = table_reserve(&ledger->table, count, error);
	}
	size_t rows = ledger->table.row_count;
	if (result < 0 || rows == ledger->capture_count) {
		return result;
	}
	struct capture **captures =
		array_extend(ledger->captures, &ledger->capture_count, rows, sizeof(void *));
	if (captures == nullptr) {
		return error_no_memory(error);
	}
	ledger->captures = captures;
	return 0;
}

int ledger_init(struct ledger *ledger, int folder, struct error *error) {
	*ledger = (struct ledger){
		.folder = folder, .first_free = FIRST_ROW, .journal = &ledger->unsaved};
	if (folder < 0) {
		return 0;
	}
	int result = reserve(ledger, FIRST_ROW, error);
	if (result == 0) {
		ledger->journal = table_row(&ledger->table, 0);
		ledger->found = *ledger->journal;
	}
	return result;
}

void ledger_finish(struct ledger *ledger) {
	ledger_end_recovery(ledger);
	table_close(&ledger->table);
	free(ledger->captures);
}

int ledger_take_row(struct ledger *ledger, struct error *error) {
	size_t index = ledger->first_free;
	while (index < ledger->capture_count && ledger_row(ledger, index)->state != ROW_FREE) {
		index++;
	}
	ledger->first_free = index;
	int result = reserve(ledger, index + 1, error);
	if (result < 0) {
		return result;
	}
	*ledger_row(ledger, index) = (struct output_row){0};
	return (int)index;
}

void ledger_set_state(struct output_row *row, enum row_state state) {
	atomic_signal_fence(memory_order_seq_cst);
	row->state = (uint8_t)state;
	atomic_signal_fence(memory_order_seq_cst);
}

void ledger_free_row(struct ledger *ledger, size_t index) {
	struct output_row *row = ledger_row(ledger, index);
	ledger_set_state(row, ROW_FREE);
	held_close(&row->pipe);
	ledger->captures[index] = nullptr;
	ledger->first_free = index < ledger->first_free ? index : ledger->first_free;
}

int ledger_find_row(struct ledger *ledger, uint32_t owner, unsigned stream) {
	if (ledger->by_owner == nullptr) {
		ledger->by_owner = calloc(OWNER_LIMIT, 2 * sizeof(uint32_t));
		if (ledger->by_owner == nullptr) {
			return -ENOMEM;
		}
		for (size_t index = FIRST_ROW; index < ledger->capture_count; index++) {
			const struct output_row *row = ledger_row(ledger, index);
			if (row->state == ROW_OPEN && row->owner < OWNER_LIMIT) {
				ledger->by_owner[2 * row->owner + row->stream] = (uint32_t)index;
			}
		}
	}
	uint32_t index = owner < OWNER_LIMIT ? ledger->by_owner[2 * owner + stream] : 0;
	bool waiting = index > 0 && ledger->captures[index] == nullptr &&
	               ledger_row(ledger, index)->state == ROW_OPEN;
	return waiting ? (int)index : 0;
}

void ledger_end_recovery(struct ledger *ledger) {
	free(ledger->by_owner);
	ledger->by_owner = nullptr;
}
