/* What the next supervisor must know about output: a row for each pipe, and the write under way. */
#ifndef LOG_LEDGER_H
#define LOG_LEDGER_H

#include "os/held.h"
#include "os/table.h"

enum row_state {
	ROW_FREE,
	ROW_OPEN,
	ROW_CLOSED, /* its processes are gone, and output is left */
};

struct output_row {
	struct held pipe;
	uint64_t fingerprint;
	union {
		uint32_t owner;      /* while open */
		uint32_t left_bytes; /* once closed */
	};
	uint16_t instance;
	uint8_t state;
	uint8_t stream : 1;
	uint8_t has_line : 1; /* an unfinished line may be in the state folder */
};

/* SIGKILL can cut a write short. This is how the next supervisor finds out. */
struct journal {
	uint64_t device, inode, offset;
	uint32_t size;   /* of the write to that file; 0: none is under way */
	bool unended[2]; /* stdout or stderr may be in the middle of a line */
};

struct ledger {
	int folder;
	struct table table;
	struct capture **captures; /* by row */
	size_t capture_count;
	size_t first_free;
	uint32_t *by_owner; /* during recovery: the open row of each owner and stream, or 0 */
	volatile struct journal *journal;
	struct journal unsaved; /* stands in where there is no state folder */
	struct journal found;   /* as the last supervisor left it */
};

/* The journal takes the place of the rows below this. */
constexpr int FIRST_ROW = 2;

[[nodiscard]] int ledger_init(struct ledger *ledger, int folder, struct error *error);
void ledger_finish(struct ledger *ledger);

static inline struct output_row *ledger_row(const struct ledger *ledger, size_t index) {
	return table_row(&ledger->table, index);
}

/* Returns the index of a zeroed row, or a negative errno. */
[[nodiscard]] int ledger_take_row(struct ledger *ledger, struct error *error);
/* Closes its pipe too. */
void ledger_free_row(struct ledger *ledger, size_t index);
/* Stores the state after all earlier stores to the row, and before all later ones. */
void ledger_set_state(struct output_row *row, enum row_state state);
/* The row that the last supervisor left open for this owner, 0 if none, or -ENOMEM. */
int ledger_find_row(struct ledger *ledger, uint32_t owner, unsigned stream);
void ledger_end_recovery(struct ledger *ledger);

#endif
