/*
 * The state machine. It makes no system call: events come in through the functions here, which only
 * note facts, and core_run acts on them through core/host.h. Everyone else may read these
 * structures, and only the core writes them.
 */
#ifndef CORE_CORE_H
#define CORE_CORE_H

#include "base/list.h"
#include "config/config.h"
#include "state/slot.h"

/* A run this long resets the backoff, and proves an upgrade that has no better sign of life. */
constexpr usec_t STABLE_RUN_US = USEC_PER_SEC;
constexpr usec_t UPGRADE_READY_TIMEOUT_US = 60 * USEC_PER_SEC;
/* How long a process may survive SIGKILL before the stop ends without it. */
constexpr usec_t ABANDON_AFTER_US = 5 * USEC_PER_SEC;

/* Exists while its record's phase is not PHASE_NONE. */
struct instance {
	struct slot *slot;
	struct instance_record *record;
	struct service_config *config; /* as it was started */
	void *host;                    /* the host's own */
	char *failure;                 /* why it is being stopped or has ended, if that is known */
	char *status;                  /* its last STATUS= */
	usec_t extended_until_us, watchdog_at_us;
	usec_t probe_at_us; /* the next probe, or the end of the one under way */
	int pid;            /* of the main process; 0 when there is none */
	unsigned connections;
	uint16_t probe_failures;
	bool acted; /* this supervisor has done what the phase begins with */
	bool started, probing, hook_done, lingering, gone;
	bool counted, queue_empty; /* `connections` is known; none of them awaits accept() */
	bool launch_failed, stranded, abandoned;
};

struct slot {
	struct service *service;
	struct service_config *config; /* what it starts with: the last settings that worked */
	struct slot_record record;
	struct instance *instances[2];
	char *failure; /* why it is in backoff or has failed */
	struct list dirty, watches;
	usec_t wake_us;
	uint32_t timer;    /* its place in the core's heap plus one, or 0 */
	uint32_t host_row; /* the host's own */
	uint16_t facts;    /* what it counts as in its service's tally */
	uint16_t host_noise;
	uint8_t listen_states_sent[2];
	bool selected; /* by the request being set up */
	bool was_up;   /* when its last upgrade began */
	bool fresh;    /* nothing is wanted of it yet, and it is not saved */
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
	FACT_STRANDED,
	FACT_STARTING, /* is launched, and not yet up */
	FACT_COUNT,
};

/* What a service means to its neighbours in the dependency graph. */
enum influence {
	INFLUENCE_DELAYS_START,
	INFLUENCE_FAILS_START,
	INFLUENCE_NEED_STOPPED,
	INFLUENCE_DELAYS_UPGRADE,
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
	struct edge *edges;            /* what it follows, then what follows it */
	uint32_t slot_count, before_count, edge_count;
	uint32_t stocked;      /* slots made for a config that is not yet applied */
	uint32_t next_upgrade; /* no slot before this one is queued */
	uint16_t tally[FACT_COUNT];
	uint16_t influenced[INFLUENCE_COUNT]; /* by how many neighbours */
	uint8_t exerted[2];                   /* what its neighbours have been told */
	bool removed, upgrades_cancelled;
	bool named, marked; /* by the request being set up: itself, or through its edges */
	struct list dirty;
	struct service_stats stats;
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
	struct slot **timers;
	size_t timer_count, timer_capacity;
	struct edge *edges;
	usec_t now_us;
	int stop_signal; /* stands in for a stop_signal that was not given, if set */
	bool start_anew; /* the shutdown under way is a dead supervisor's */
};

void core_init(struct core *core, void *host);
/* Frees everything, and touches no process. */
void core_finish(struct core *core);

struct saved_slot {
	const struct slot_record *record;
	/* The service's latest settings, the slot's own, and those of its instances or nullptr. */
	struct service_config *latest, *own, *instances[2];
};

/*
 * Recovery, before the first core_apply: brings back one slot. Those of a service come together, by
 * index. The host then reports what became of each instance's processes, by the usual events.
 */
int core_restore(struct core *core, const struct saved_slot *saved, struct slot **slot);
/* After the slots. A shutdown in it is finished, and then everything starts anew. */
void core_restore_record(struct core *core, const struct core_record *record);
/* Whether a record from outside is one that the core could have written. */
bool slot_record_valid(const struct slot_record *record);

/* Acts on all that has happened, and on all that is due. Returns when to run again at the latest.
 */
usec_t core_run(struct core *core);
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
void core_watchdog(struct instance *instance);
void core_unhealthy(struct instance *instance, const char *why);
void core_extend_start(struct instance *instance, usec_t by_us);
void core_set_status(struct instance *instance, const char *status);
/* It says that it is shutting down by itself. */
void core_stopping(struct instance *instance);
void core_connections(struct instance *instance, unsigned waiting, unsigned open);
void core_hook_done(struct instance *instance);
void core_exited(struct instance *instance, enum exit_kind kind, int value);
/* One of these answers host_sweep at once: some of its processes still exist, or none does. */
void core_lingering(struct instance *instance);
void core_gone(struct instance *instance);
/* Its listeners or its output were lost with the keeper, so it has to be replaced. */
void core_stranded(struct instance *instance);

#endif
