/* The table `output`: a row for each pipe that carries an instance's output. */
#ifndef STATE_OUTPUT_H
#define STATE_OUTPUT_H

#include "state/handles.h"

enum row_state : uint8_t {
	ROW_FREE = 0,
	ROW_OPEN = 1,
	ROW_CLOSED = 2, /* its processes are gone, and output is left */
};

struct output_row {
	struct stored_fd pipe;
	uint64_t fingerprint; /* names its settings */
	union {
		uint32_t instance_id; /* while open */
		uint32_t left_bytes;  /* once closed */
	};
	uint16_t instance;
	enum row_state state;
	uint8_t stream : 1;
	uint8_t has_line : 1; /* an unfinished line may be in the state folder */
	uint8_t has_terminal
		: 1; /* the next row's `pipe` is the master of a terminal that feeds it */
};

FIELD_AT(output_row, fingerprint, 8);
FIELD_AT(output_row, instance_id, 16);
FIELD_AT(output_row, instance, 20);
FIELD_AT(output_row, state, 22);

/* SIGKILL can cut a write short. This is how the next supervisor finds out. */
struct pending_write {
	uint64_t device, inode, offset;
	uint32_t size;   /* of the write to that file; 0: none is under way */
	bool unended[2]; /* stdout or stderr may be in the middle of a line */
};

FIELD_AT(pending_write, inode, 8);
FIELD_AT(pending_write, offset, 16);
FIELD_AT(pending_write, size, 24);
FIELD_AT(pending_write, unended, 28);

/* The pending write lies in the rows below this, so its `size` must start the second row. */
constexpr int FIRST_ROW = 2;
static_assert(offsetof(struct pending_write, size) == sizeof(struct output_row));
static_assert(sizeof(struct pending_write) <= FIRST_ROW * sizeof(struct output_row));

#endif
