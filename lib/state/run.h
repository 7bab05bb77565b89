/* The processes of one instance, as saved state holds them. */
#ifndef STATE_RUN_H
#define STATE_RUN_H

#include "os/fdstore.h"
#include "os/process.h"

enum role {
	ROLE_FIRST, /* the one that was spawned */
	ROLE_NAMED, /* the main process, where that is another: by MAINPID= or by forking */
	ROLE_HOOK,
	ROLE_PROBE,
	ROLE_RELAY,
	ROLE_COUNT,
};

/* The processes of one instance. It is written field by field, and `marker` first. */
struct run_record {
	uint64_t marker; /* 0: none has been launched */
	struct stored_fd notify, ready;
	struct process_id processes[ROLE_COUNT];
	uint16_t relay_port;
	uint16_t unused;
};

#endif
