/*
 * The state machine. It makes no system call: events come in through the functions here, which only
 * note facts, and core_run acts on them through core/host.h. Everyone else may read these
 * structures, and only the core writes them.
 */
#ifndef CORE_CORE_H
#define CORE_CORE_H

#include "base/list.h"
#include "config/config.h"
#include "core/error_rate.h"
#include "state/slot.h"

/* A run this long is a start that worked, where there is no better sign of life. */
constexpr usec_t STABLE_RUN_US = USEC_PER_SEC;
/* Failures after shorter runs than this are in quick succession. */
constexpr usec_t LONG_RUN_US = 10 * USEC_PER_SEC;
constexpr usec_t UPGRADE_READY_TIMEOUT_US = 60 * USEC_PER_SEC;
/* A share of all connections, in hundredths of a percent. */
constexpr unsigned SHARE_WHOLE = 10000;
/* A longer grace is no deadline at all. */
constexpr usec_t GRACE_LONGEST_US = 3650LL * 24 * 3600 * USEC_PER_SEC;
/* How long a process may survive SIGKILL before the stop ends without it. */
constexpr usec_t ABANDON_AFTER_US = 5 * USEC_PER_SEC;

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
	STATE_SCHEDULED, /* a job between runs; the slot's `outcome` is the last one's */
	STATE_COUNT,
};

/* Exists while its record's phase is not PHASE_NONE. */
struct instance {
	struct slot *slot;
	const struct instance_record *record;
	struct service_config *config; /* the release that it was started from */
	void *host;                    /* the host's own */
	char *failure;                 /* why it is being stopped or has ended, if that is known */
	char *status;                  /* its last STATUS= */
	usec_t patient_until_us;       /* it is not given up on before this */
	usec_t watchdog_at_us;
	usec_t probe_us;   /* when the probe under way began, or the last one ended; 0: none yet */
	usec_t healthy_us; /* when a health check last passed, or 0 */
	int pid;           /* of the main process; 0 when there is none */
	unsigned connections;
	uint16_t probe_failures;
	bool acted : 1; /* this supervisor has done what the phase begins with */
	bool started : 1, probing : 1, hook_done : 1, lingering : 1, gone : 1;
	bool counted : 1;     /* `connections` is known */
	bool queue_empty : 1; /* none of them awaits accept() */
	bool launch_failed : 1, stranded : 1, abandoned : 1;
	bool relayed : 1, out_of_memory : 1, signal_denied : 1;
	bool hinted : 1;  /* `status` says why it is not becoming ready */
	bool refused : 1; /* it must not be started again as it is */
	bool probe_timed_out : 1, probe_skipped : 1; /* the last one */
	bool blamed : 1;                             /* for the failure of its deploy */
};

struct slot {
	struct service *service;
	/* The releases that its record names. All but `config`, its own, may be nullptr. */
	struct service_config *config, *previous, *pending, *rejected;
	const struct slot_record *record; /* in saved state itself; see host_edit_slot */
	struct instance *instances[2];
	char *failure; /* why it is in backoff or has failed */
	struct list dirty, watches;
	usec_t wake_us;
	uint32_t timer;    /* its place in the core's heap plus one, or 0 */
	uint32_t host_row; /* the host's own */
	uint16_t facts;    /* what it counts as in its service's tally */
	uint16_t host_noise;
	uint16_t deploy_count; /* that have it as a member, waiting ones included */
	uint8_t listen_states_sent[2];
	bool selected; /* by the request being set up */
	bool was_up;   /* when its last upgrade began */
	bool upgraded; /* its last deploy has launched an instance */
};

enum fact {
	FACT_UP,      /* ready or done */
	FACT_PENDING, /* on its way up */
	FACT_BACKOFF, /* between attempts */
	FACT_FAILED,  /* for good */
	FACT_ALIVE,   /* has processes */
	FACT_LEAVING, /* has processes, and is to stop after what needs it */
	FACT_QUEUED,  /* awaits its upgrade */
	FACT_UPGRADING,
	FACT_REVERTING,
	FACT_STRANDED,
	FACT_STARTING, /* is launched, and not yet up */
	FACT_COUNT,
};

/* What a service means to its neighbours in the dependency graph. */
enum influence {
	INFLUENCE_DELAYS_START,
	INFLUENCE_DELAYS_RESTART,
	INFLUENCE_FAILS_START,
	INFLUENCE_NEED_STOPPED,
	INFLUENCE_DELAYS_UPGRADE,
	INFLUENCE_DELAYS_REVERT,
	INFLUENCE_DELAYS_STOP,
	INFLUENCE_COUNT,
};

struct edge {
	struct service *service;
	bool needs; /* rather than merely `after` */
};

constexpr int STOP_BUCKET_COUNT = 8;
/* Upper bounds of the stop duration histogram. */
extern const usec_t stop_buckets_us[STOP_BUCKET_COUNT];

/* Since this supervisor started. */
struct service_stats {
	usec_t stop_total_us;
	uint32_t stops, stops_within[STOP_BUCKET_COUNT]; /* each stop is in one bucket, or none */
	uint32_t deadline_kills, upgrades, failed_upgrades;
};

struct service {
	struct core *core;
	struct service_config *config; /* as the config has it now, or last had it */
	struct slot **slots;           /* by index, retired ones included */
	struct slot *only_slot;        /* `slots` points here until there are more */
	struct edge *edges;            /* what it follows, then what follows it */
	struct deploy *deploy;         /* under way; there is one at most */
	struct traffic baseline;       /* of the instance that a soak compares with */
	uint32_t slot_count, before_count, edge_count;
	uint32_t stocked;      /* slots made for a config that is not yet applied */
	uint32_t next_upgrade; /* no slot before this one is queued */
	uint16_t tally[FACT_COUNT];
	uint16_t influenced[INFLUENCE_COUNT]; /* by how many neighbours */
	uint8_t exerted[2];                   /* what its neighbours have been told */
	bool removed;
	bool named, marked; /* by the request being set up: itself, or through its edges */
	struct list dirty;
	struct service_stats *stats; /* nullptr until there is something to count */
};

struct core {
	void *host; /* the host's own */
	struct config *config;
	struct core_record record;
	/* Those of the config, in its order, and then removed ones, by name. */
	struct service **services;
	/* The same, each after all that it follows. */
	struct service **ordered;
	size_t service_count;
	unsigned tally[FACT_COUNT];
	struct list dirty_slots, dirty_services, launch_queue, requests;
	struct list backlog; /* dirty slots from earlier batches; they come after the others */
	struct list deploys; /* in the order asked for */
	uint32_t last_deploy;
	struct slot **timers;
	size_t timer_count, timer_capacity;
	struct edge *edges;
	usec_t now_us, run_began_us;
	int stop_signal; /* stands in for a stop_signal that was not given, if set */
	bool deploys_changed, deploys_may_begin;
	bool interrupted; /* the last run ended with its batch, and the next goes on with it */
	bool start_anew;  /* the shutdown under way is a dead supervisor's */
};

void core_init(struct core *core, void *host);
/* Frees everything, and touches no process. */
void core_finish(struct core *core);

struct saved_slot {
	const struct slot_record *record; /* which the slot goes on using */
	struct service_config *latest;    /* the service's settings */
	/* The releases that the record names. All but `own` may be nullptr. */
	struct service_config *own, *instances[2], *previous, *pending, *rejected;
};

constexpr int SLOT_RELEASES_MAX = 6;
/* Lists the releases that saved state must keep for this slot, perhaps twice. Returns how many. */
size_t slot_releases(const struct slot *slot, struct service_config *out[SLOT_RELEASES_MAX]);

/*
 * Recovery, before the first core_apply: brings back one slot. Those of a service come together, by
 * index. The host then reports what became of each instance's processes, by the usual events.
 */
int core_restore(struct core *core, const struct saved_slot *saved, struct slot **slot);
/* After the slots. A shutdown in it is finished, and then everything starts anew. */
void core_restore_record(struct core *core, const struct core_record *record);
/* Whether a record from outside is one that the core could have written. */
bool slot_record_valid(const struct slot_record *record);

/*
 * Acts on all that has happened, and on all that is due. Returns when to run again at the latest.
 * After `batch` slots it is `interrupted`, so that a host can bring news in between.
 */
usec_t core_run(struct core *core, size_t batch);
/* A shutdown has ended. */
bool core_finished(const struct core *core);
int core_exit_code(const struct core *core);

/* Events. One that comes too late to matter is ignored. */

/* The main process runs its program, or has become another process. */
void core_started(struct instance *instance, int pid);
void core_launch_failed(struct instance *instance, int exit_code, const char *why);
void core_ready(struct instance *instance);
/* `why` is nullptr if the probe succeeded. */
void core_probed(struct instance *instance, const char *why);
/* The probe could not be made, which says nothing about the service. */
void core_probe_skipped(struct instance *instance, const char *why);
/* Whether a relay stands in front of it. */
void core_handoff(struct instance *instance, bool relayed);
/* Why it is not becoming ready, and what to change. nullptr takes that back. */
void core_start_hint(struct instance *instance, const char *hint);
/* Its start has failed in a way that no retry can mend. */
void core_start_refused(struct instance *instance, const char *why);
void core_watchdog(struct instance *instance);
void core_unhealthy(struct instance *instance, const char *why);
void core_extend_start(struct instance *instance, usec_t by_us);
void core_set_status(struct instance *instance, const char *status);
/* It says that it is shutting down by itself. */
void core_stopping(struct instance *instance);
void core_connections(struct instance *instance, unsigned waiting, unsigned open);
void core_hook_done(struct instance *instance);
/* The kernel has killed one of its processes for lack of memory. It comes before core_exited. */
void core_out_of_memory(struct instance *instance);
void core_signal_denied(struct instance *instance);
void core_exited(struct instance *instance, enum exit_kind kind, int value);
/* One of these answers host_sweep at once: some of its processes still exist, or none does. */
void core_lingering(struct instance *instance);
void core_gone(struct instance *instance);
/* Its listeners or its output were lost with the keeper, so it has to be replaced. */
void core_stranded(struct instance *instance);

/* Saves when a job's next run is due, on the wall clock. */
void core_set_due(struct slot *slot, usec_t due_us);
/* Saves that together with the order to run now, or skips this run if the last one still goes. */
void core_run_job(struct slot *slot, usec_t next_due_us);
/* Replaces a ready instance on the same release. False if its service is busy: ask again later. */
bool core_recycle(struct instance *instance, const char *why);

#endif
