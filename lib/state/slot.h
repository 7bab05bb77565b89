/*
 * What the core must remember across the supervisor's death. These are stored as they are, so a
 * change to a layout or to an enum's numbers is a new STATE_VERSION.
 */
#ifndef STATE_SLOT_H
#define STATE_SLOT_H

#include "base/util.h"
#include "state/listen.h"

/* What users see. */
enum state {
	STATE_STOPPED,
	STATE_WAITING,
	STATE_STARTING,
	STATE_READY,
	STATE_DRAINING,
	STATE_STOPPING,
	STATE_BACKOFF,
	STATE_DONE,
	STATE_FAILED,
	STATE_COUNT,
};

/* An instance only ever moves down this list, and then back to PHASE_NONE. */
enum phase {
	PHASE_NONE,
	PHASE_STARTING,
	PHASE_READY,
	PHASE_DELAY,  /* step 1 */
	PHASE_DRAIN,  /* step 2 */
	PHASE_HOOK,   /* step 3 */
	PHASE_SIGNAL, /* step 4, until the main process exits */
	PHASE_SWEEP,  /* step 4, for what it left behind */
	PHASE_KILL,   /* step 5 */
	PHASE_COUNT,
};

enum stop_reason {
	STOP_NONE,
	STOP_EXITED, /* the main process ended unasked */
	STOP_UNHEALTHY,
	STOP_UPGRADE,
	STOP_RESTART,
	STOP_TERMINATE,
	STOP_SHUTDOWN,
	STOP_REASON_COUNT,
};

enum upgrade_stage {
	UPGRADE_NONE,
	UPGRADE_STARTING, /* the new instance has yet to prove itself */
	UPGRADE_RETIRING, /* it has; the old one is stopping */
	UPGRADE_STAGE_COUNT,
};

enum exit_kind {
	EXIT_KIND_NONE,
	EXIT_KIND_CODE,
	EXIT_KIND_SIGNAL,
	EXIT_KIND_UNKNOWN,
	EXIT_KIND_COUNT,
};

struct exit_status {
	uint8_t kind, value;
	uint8_t killed;  /* the stop came to SIGKILL */
	uint8_t overdue; /* and that was for the deadline, not on request */
};

/* One generation: the processes of one launch. Only `door` outlasts them. */
struct instance_record {
	uint64_t fingerprint; /* of the settings that it was started with */
	usec_t started_us;
	usec_t stop_began_us, delay_until_us, drain_until_us, deadline_us;
	uint32_t generation;
	struct exit_status exit;
	uint8_t phase, listen_state, reason;
	uint8_t announced; /* it has said, or shown, that it is ready */
	uint8_t was_ready;
	uint8_t drain_signalled, stop_signalled;
	uint8_t candidate; /* the upgrade under way stands or falls with it */
};

/* One of a service's numbered places, such as web:0. */
struct slot_record {
	uint64_t fingerprint; /* of the settings that it starts with; never 0 */
	usec_t retry_at_us;
	usec_t stop_grace_us; /* USEC_UNSET: the service's own */
	uint32_t index, generation, restarts, failures;
	struct exit_status last_exit;
	uint8_t rest; /* enum state, while it has no instance; waiting or backoff if wanted up */
	uint8_t stop_reason; /* an order for every instance present to go */
	uint8_t stop_now;    /* by SIGKILL, and out of turn */
	uint8_t upgrade, upgrade_queued;
	uint8_t retired; /* the config no longer has it */
	uint8_t current; /* which instance serves, or will; the other is on trial or leaving */
	uint8_t unused[5];
	struct instance_record instances[2];
};

struct core_record {
	usec_t shutdown_grace_us; /* USEC_UNSET: each service's own */
	uint8_t shutting_down;
	uint8_t killed;       /* something had to be killed in this shutdown */
	uint8_t ended_itself; /* an essential service began it, with `exit_code` */
	uint8_t exit_code;
	uint8_t unused[4];
};

#endif
