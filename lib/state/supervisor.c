#include "state/supervisor.h"

const struct table_format head_format = {
	.name = "supervisor",
	.row_size = sizeof(struct saved_head),
	.row_limit = 1,
};

const struct table_format rows_format = {
	.name = "slots",
	.row_size = sizeof(struct saved_row),
	.row_limit = INSTANCE_ID_LIMIT / 2,
	.record_starts =
		{
			offsetof(struct saved_row, slot.instances[0]),
			offsetof(struct saved_row, slot.instances[1]),
			offsetof(struct saved_row, runs[0]),
			offsetof(struct saved_row, runs[1]),
			offsetof(struct saved_row, listens),
		},
	.from_version1 = row_from_version1,
	.version1_row_size = VERSION1_ROW_SIZE,
};
