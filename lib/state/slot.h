/* What the core must remember across the supervisor's death. */
#ifndef STATE_SLOT_H
#define STATE_SLOT_H

#include "state/format.h"
#include "state/listen.h"

/* An instance only ever moves down this list, and then back to PHASE_NONE. */
enum phase : uint8_t {
	PHASE_NONE = 0,
	PHASE_STARTING = 1,
	PHASE_READY = 2,
	PHASE_DELAY = 3,  /* step 1 */
	PHASE_DRAIN = 4,  /* step 2 */
	PHASE_HOOK = 5,   /* step 3 */
	PHASE_SIGNAL = 6, /* step 4, until the main process exits */
	PHASE_SWEEP = 7,  /* step 4, for what it left behind */
	PHASE_KILL = 8,   /* step 5 */
	PHASE_COUNT,
};

/* A higher one overrides a lower. No one asked for those up to STOP_UNHEALTHY. */
enum stop_reason : uint8_t {
	STOP_NONE = 0,
	STOP_EXITED = 1,
	STOP_UNHEALTHY = 2, /* or too slow to start or to finish */
	STOP_UPGRADE = 3,
	STOP_RESTART = 4,
	STOP_TERMINATE = 5,
	STOP_SHUTDOWN = 6,
	STOP_REASON_COUNT,
};

/* How a slot's last instance ended. */
enum outcome : uint8_t {
	OUTCOME_NONE = 0,
	OUTCOME_BACKOFF = 1, /* only while the slot is wanted up */
	OUTCOME_DONE = 2,    /* these two only while it is not */
	OUTCOME_FAILED = 3,
	OUTCOME_COUNT,
};

/* The replacement of one slot's instance. */
enum upgrade_stage : uint8_t {
	UPGRADE_NONE = 0,
	UPGRADE_STARTING = 1, /* the new instance is not ready yet */
	UPGRADE_RETIRING = 2, /* it has passed; the old one is stopping */
	UPGRADE_SOAKING = 3,  /* between those two: it serves, and the old one stands by */
	UPGRADE_STAGE_COUNT,
};

/*
 * A deploy only ever moves down this list. Each of its slots saves the stage, one after another, so
 * after a crash the furthest stage that any of them has is the deploy's.
 */
enum deploy_stage : uint8_t {
	DEPLOY_WAITING = 0,  /* for another deploy of the same service; this is not saved */
	DEPLOY_PREPARED = 1, /* its slots are being marked, and a crash drops it */
	DEPLOY_ONESHOTS = 2,
	DEPLOY_CANARY = 3,
	DEPLOY_SERVERS = 4,
	DEPLOY_ACCEPTED = 5, /* it ends in one of these two */
	DEPLOY_REJECTED = 6,
	DEPLOY_STAGE_COUNT,
};

enum deploy_kind : uint8_t {
	DEPLOY_UPGRADE = 0,
	DEPLOY_RELOAD = 1,
	DEPLOY_ROLLBACK = 2,
	DEPLOY_RECYCLE = 3,
	DEPLOY_KIND_COUNT,
};

/* Which release a slot's next launch takes. */
enum follow : uint8_t {
	FOLLOW_NOTHING = 0,  /* its own */
	FOLLOW_LINKS = 1,    /* the latest settings, wherever their links lead by then */
	FOLLOW_SIBLINGS = 2, /* theirs, once their deploy has ended */
	FOLLOW_SCHEDULE = 3, /* as FOLLOW_LINKS, unless a deploy has turned that down */
	FOLLOW_COUNT,
};

/* How a slot's own release has done. */
enum track_record : uint8_t {
	RELEASE_UNTRIED = 0,
	RELEASE_GOOD = 1,
	RELEASE_FAILING = 2, /* it has worked, but now keeps crashing */
	RELEASE_TRACK_COUNT,
};

enum exit_kind : uint8_t {
	EXIT_KIND_NONE = 0,
	EXIT_KIND_CODE = 1,
	EXIT_KIND_SIGNAL = 2,
	EXIT_KIND_UNKNOWN = 3,
	EXIT_KIND_COUNT,
};

struct exit_status {
	enum exit_kind kind;
	uint8_t value;
	uint8_t killed;  /* the stop came to SIGKILL */
	uint8_t overdue; /* and that was for the deadline, not on request */
};

/* One generation: the processes of one launch. Only `listen_state` outlasts them. */
struct instance_record {
	uint64_t fingerprint; /* the release that it was started from */
	usec_t started_us, stop_began_us;
	union {
		usec_t ready_us; /* until its stop begins */
		usec_t delay_until_us;
	};
	usec_t drain_until_us;
	usec_t deadline_us; /* of its stop; while it starts, what EXTEND_TIMEOUT_USEC asked for */
	uint32_t generation;
	struct exit_status exit;
	enum phase phase;
	uint8_t listen_state;
	enum stop_reason reason;
	uint8_t announced; /* it has said, or shown, that it is ready */
	uint8_t was_ready;
	uint8_t drain_signalled, stop_signalled;
	uint8_t candidate; /* the upgrade under way stands or falls with it */
};

FIELD_AT(instance_record, started_us, 8);
FIELD_AT(instance_record, stop_began_us, 16);
FIELD_AT(instance_record, delay_until_us, 24);
FIELD_AT(instance_record, drain_until_us, 32);
FIELD_AT(instance_record, deadline_us, 40);
FIELD_AT(instance_record, generation, 48);
FIELD_AT(instance_record, exit, 52);
FIELD_AT(instance_record, phase, 56);
FIELD_AT(instance_record, listen_state, 57);
FIELD_AT(instance_record, reason, 58);
FIELD_AT(instance_record, announced, 59);
FIELD_AT(instance_record, was_ready, 60);
FIELD_AT(instance_record, drain_signalled, 61);
FIELD_AT(instance_record, stop_signalled, 62);
FIELD_AT(instance_record, candidate, 63);

/* One of a service's numbered copies, such as web:0. */
struct slot_record {
	uint64_t fingerprint; /* its own release, which a crash restarts; never 0 */
	usec_t retry_at_us;
	usec_t stop_grace_us; /* USEC_UNSET: the service's own */
	uint32_t index, generation, restarts;
	uint32_t failures; /* in quick succession */
	struct exit_status last_exit;
	enum outcome outcome;
	enum stop_reason stop_reason; /* an order for every instance present to go */
	uint8_t stop_now;             /* by SIGKILL, and out of turn */
	enum upgrade_stage upgrade;
	uint8_t upgrade_queued;
	uint8_t retired; /* the config no longer has it */
	uint8_t current; /* which instance serves, or will; the other is a candidate or leaving */
	uint8_t wanted;  /* up */
	uint8_t short_runs; /* in a row, clean exits included; the backoff doubles with each */
	uint8_t restarting; /* it has run since it was asked to start */
	enum follow follow;
	enum track_record track_record;

	/* Releases, or 0: the good one before its own, a deploy's, and the last one turned down. */
	uint64_t previous, pending, rejected;
	usec_t due_us, succeeded_us; /* of a oneshot, on the wall clock; 0: none */
	uint32_t deploy;             /* the same in all slots of one deploy; 0: none */
	uint32_t soak_ms;
	uint16_t share; /* of a canary, in hundredths of a percent */
	enum deploy_stage deploy_stage;
	enum deploy_kind deploy_kind;
	uint8_t was_stopped; /* when its deploy began */
	uint8_t scheduled;   /* it is a job, and has not been terminated */
	uint8_t fresh;       /* it is new, and nothing is wanted of it yet */
	uint8_t unused;
	struct instance_record instances[2];
};

FIELD_AT(slot_record, retry_at_us, 8);
FIELD_AT(slot_record, stop_grace_us, 16);
FIELD_AT(slot_record, index, 24);
FIELD_AT(slot_record, generation, 28);
FIELD_AT(slot_record, restarts, 32);
FIELD_AT(slot_record, failures, 36);
FIELD_AT(slot_record, last_exit, 40);
FIELD_AT(slot_record, outcome, 44);
FIELD_AT(slot_record, stop_reason, 45);
FIELD_AT(slot_record, stop_now, 46);
FIELD_AT(slot_record, upgrade, 47);
FIELD_AT(slot_record, upgrade_queued, 48);
FIELD_AT(slot_record, retired, 49);
FIELD_AT(slot_record, current, 50);
FIELD_AT(slot_record, wanted, 51);
FIELD_AT(slot_record, short_runs, 52);
FIELD_AT(slot_record, restarting, 53);
FIELD_AT(slot_record, follow, 54);
FIELD_AT(slot_record, track_record, 55);
FIELD_AT(slot_record, previous, 56);
FIELD_AT(slot_record, pending, 64);
FIELD_AT(slot_record, rejected, 72);
FIELD_AT(slot_record, due_us, 80);
FIELD_AT(slot_record, succeeded_us, 88);
FIELD_AT(slot_record, deploy, 96);
FIELD_AT(slot_record, soak_ms, 100);
FIELD_AT(slot_record, share, 104);
FIELD_AT(slot_record, deploy_stage, 106);
FIELD_AT(slot_record, deploy_kind, 107);
FIELD_AT(slot_record, was_stopped, 108);
FIELD_AT(slot_record, scheduled, 109);
FIELD_AT(slot_record, fresh, 110);

struct core_record {
	usec_t shutdown_grace_us; /* USEC_UNSET: each service's own */
	uint8_t shutting_down;
	uint8_t killed;       /* something had to be killed in this shutdown */
	uint8_t ended_itself; /* an essential service began it, with `exit_code` */
	uint8_t exit_code;
	uint8_t unused[4];
};

FIELD_AT(core_record, shutting_down, 8);
FIELD_AT(core_record, killed, 9);
FIELD_AT(core_record, ended_itself, 10);
FIELD_AT(core_record, exit_code, 11);

#endif
