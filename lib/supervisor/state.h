/* The supervisor's saved state: who it belongs to, and a row for each slot with its processes. */
#ifndef SUPERVISOR_STATE_H
#define SUPERVISOR_STATE_H

#include <limits.h>

#include "os/fdstore.h"
#include "os/process.h"
#include "os/table.h"
#include "state/run.h"
#include "state/slot.h"

constexpr int SAVED_ROWS_MAX = INSTANCE_ID_LIMIT / 2;

struct saved_row {
	struct slot_record slot; /* its fingerprint is 0 in a free row */
	struct run_record runs[2];
	uint8_t listens;
	uint8_t unused[7];
};

/* Pids mean something only within one boot and one life of a pid namespace. */
struct epoch {
	char boot_id[36];
	uint32_t init_born;
	uint64_t pid_namespace;
};

struct saved_head {
	uint64_t in_force; /* set last and cleared first: without it, the rest is nothing */
	uint64_t keeper_token;
	struct core_record core;
	struct epoch epoch;
	struct process_id supervisor;
	uint32_t unused;
	char source[PATH_MAX]; /* the config's path, or what stands for a wrapped command */
};

struct saved {
	char *path;
	int folder, lock; /* negative where nothing is saved */
	struct table head_table, rows;
	struct saved_head *head;
	bool fresh;   /* begun by us, with nothing in it */
	bool resumed; /* a dead supervisor's, or our own from before an exec */
};

/*
 * Locks and opens the state beside `socket`, or starts it afresh if it is from another epoch. With
 * a nullptr socket it is plain memory. A nullptr owner accepts any state, and makes none (-ENOENT).
 * `lock` is the lock's descriptor if we have it already, else -1. -EBUSY: a supervisor is running.
 */
[[nodiscard]] int saved_open(struct saved *saved, const char *socket, const char *source, int lock,
                             struct error *error);
/* Checks the format while its supervisor runs, and opens only the folder. */
[[nodiscard]] int saved_peek(struct saved *saved, const char *socket, struct error *error);
void saved_close(struct saved *saved);
/* Nothing is left to take over. */
void saved_remove(struct saved *saved);
/* Adds to an error what the user can do about state that cannot be used. */
[[nodiscard]] int saved_unusable(const struct saved *saved, int result, struct error *error);

struct saved_row *saved_row(const struct saved *saved, size_t index);
/* A pidfd for some process on record that is alive; -ESRCH if none is. It allocates nothing. */
int saved_open_survivor(struct saved *saved);

#endif
