/* The processes of one instance, as saved state holds them. */
#ifndef STATE_RUN_H
#define STATE_RUN_H

#include "state/handles.h"

enum role : uint8_t {
	ROLE_FIRST = 0, /* the one that was spawned */
	ROLE_NAMED = 1, /* the main process, where that is another: by MAINPID= or by forking */
	ROLE_HOOK = 2,
	ROLE_PROBE = 3,
	ROLE_RELAY = 4,
	ROLE_COUNT,
};

/* It is written field by field, and `marker` first. */
struct run_record {
	uint64_t marker; /* 0: none has been launched */
	struct stored_fd notify, ready;
	struct process_id processes[ROLE_COUNT];
	uint16_t relay_port;
	uint8_t handoff; /* the way in use; 0 in version 1 */
	uint8_t unused;
	struct stored_fd relay_shared; /* a sealed memfd with the counters of its relay */
};

FIELD_AT(run_record, notify, 8);
FIELD_AT(run_record, ready, 16);
FIELD_AT(run_record, processes, 24);
FIELD_AT(run_record, relay_port, 84);
FIELD_AT(run_record, handoff, 86);
FIELD_AT(run_record, relay_shared, 88);

#endif
