/* The tables `supervisor` and `slots`. */
#ifndef STATE_SUPERVISOR_H
#define STATE_SUPERVISOR_H

#include "config/address.h"
#include "state/format.h"
#include "state/handles.h"
#include "state/run.h"
#include "state/slot.h"

/* Pids mean something only within one boot and one life of a pid namespace. */
struct epoch {
	char boot_id[36];
	uint32_t init_born;
	uint64_t pid_namespace;
};

FIELD_AT(epoch, init_born, 36);
FIELD_AT(epoch, pid_namespace, 40);

/* The [supervisor] section that was last applied, for a takeover that cannot use the config. */
struct saved_options {
	usec_t shutdown_timeout_us; /* 0: none */
	struct address http;        /* length 0: off */
	char socket_group[256];
	uint8_t log_format; /* 0 prefix, 1 timestamp, 2 plain, 3 json */
	uint8_t unused[7];
};

FIELD_AT(saved_options, http, 8);
FIELD_AT(saved_options, socket_group, 128);
FIELD_AT(saved_options, log_format, 384);
static_assert(sizeof(struct saved_options) <= TABLE_WRITE_MAX);

/* One record, which grows in place: the last supervisor's keeper has it mapped. */
struct saved_head {
	uint64_t in_force;     /* set last and cleared first: without it, the rest is nothing */
	uint64_t keeper_token; /* names the keeper's socket; any other keeper exits */
	struct core_record core;
	struct epoch epoch;
	struct process_id supervisor;
	uint32_t unused;
	char source[4096]; /* the config's path, or what stands for a wrapped command */

	struct stored_fd settings; /* the memfd; see settings.h */
	/* During a reexec: descriptors that cross the exec, but that the keeper must not keep. */
	int32_t handover_fds[2];
	struct saved_options options;
};

FIELD_AT(saved_head, keeper_token, 8);
FIELD_AT(saved_head, core, 16);
FIELD_AT(saved_head, epoch, 32);
FIELD_AT(saved_head, supervisor, 80);
FIELD_AT(saved_head, source, 96);
FIELD_AT(saved_head, settings, 4192);
FIELD_AT(saved_head, handover_fds, 4200);
FIELD_AT(saved_head, options, 4208);

struct saved_row {
	struct slot_record slot; /* its fingerprint is 0 in a free row */
	struct run_record runs[2];
	uint8_t listens;
	uint8_t unused[7];
};

static_assert(sizeof(struct slot_record) <= TABLE_WRITE_MAX);

void row_from_version1(void *row, const void *old);
constexpr size_t VERSION1_ROW_SIZE = 368;

extern const struct table_format head_format, rows_format;

#endif
