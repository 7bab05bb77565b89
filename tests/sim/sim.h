/*
 * The simulator runs the production core in a fake world: a clock, processes and saved state. One
 * seed decides all that happens. The checks keep their own account of what was asked and what the
 * processes did, and compare the core's actions and answers with that.
 */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include <setjmp.h>

#include "core/host.h"
#include "core/request.h"
#include "core/view.h"

constexpr int SERVICES_MAX = 4;
constexpr int INSTANCES_MAX = 3;
constexpr int SLOT_COUNT = SERVICES_MAX * INSTANCES_MAX;
constexpr int FOLDERS_MAX = 64;
constexpr int CALLS_MAX = 8;
constexpr usec_t SETTLE_LONGEST_US = 300 * USEC_PER_SEC;
#define MS(count) ((count) * USEC_PER_MS)
#define GRACE_LONGEST_US MS(4000)
#define SOAK_US MS(2000)
#define READY_TIMEOUT_US MS(3000)
/* Even SIGKILL takes a moment. */
#define DYING_US MS(1)

/* One service's section. Its name is a letter, and the sets have one bit for each service. */
struct settings {
	struct service_config config;
	unsigned needs, after;
	unsigned folder; /* where the link led, once this is a release; else 0 */
};

struct config_file {
	struct settings services[SERVICES_MAX];
	unsigned present;
	bool reversed; /* services follow later letters, not earlier ones */
	usec_t shutdown_timeout_us;
};

enum flaw {
	FLAW_NONE,
	FLAW_NO_BOOT,
	FLAW_DIES,
	FLAW_ERRORS,
	FLAW_COUNT,
};

enum happening {
	HAPPENS_EXEC,
	HAPPENS_FORK, /* the main process becomes another */
	HAPPENS_READY,
	HAPPENS_EXIT,
	HAPPENS_LEFTOVERS_EXIT,
	HAPPENS_HOOK_EXIT,
	HAPPENS_PROBE_ANSWER,
	HAPPENS_CONNECTION_END,
	HAPPENS_WATCHDOG,
	HAPPENING_COUNT,
};

/* What passes between one supervisor and one run. A crash wipes it. */
struct contact {
	struct instance *instance;
	bool hook_asked, sweeping, counting;
	bool fork_news, probe_news, count_news, watchdog_news;
	bool told_start, told_handoff, told_ready, told_exit, told_hook, told_lingering, told_gone;
};

/* One generation, from the record that calls for it until the record that says it has gone. */
struct run {
	struct model *model; /* nullptr if unused */
	struct service_config config;
	unsigned folder;
	struct contact contact;
	uint32_t generation;
	uint32_t deploy; /* that launched it, or 0 */
	uint64_t born_tick;

	usec_t next_us, at_us[HAPPENING_COUNT];
	bool launched, executed, forked, ready, exited, leftovers, hook_begun, hook_running,
		stranded;
	bool deaf, sick, unkillable, exec_fails;
	struct exit_status exit;
	unsigned connections;

	/* The checks' account. */
	usec_t born_us, ready_us, stop_us, kill_us; /* 0 until then */
	usec_t kill_earliest_us, kill_latest_us;
	usec_t grace_least_us, grace_most_us, grace_promised_us;
	bool counted_ready, ordered, maybe_ordered, maybe_killed, condemned, leaves_unasked;
	bool gave_way, was_canary, started_by_deploy;
};

/* The simulator's own model of one slot. */
struct model {
	unsigned service, index;
	struct slot *slot; /* nullptr if this supervisor has none */
	struct run runs[2];
	enum listen_state listen_states[2];

	bool saved;
	struct slot_record record;   /* as a crash would leave it */
	struct slot_record in_place; /* as the core sees it */
	struct settings latest, own, previous, pending, rejected, started_with[2];

	/* The checks' account. Each tick is the last at which this was so. */
	uint64_t up_tick, empty_tick, killed_tick, abandoned_tick, retired_tick;
	uint64_t good_born_tick; /* of the newest run that became ready or did its work */
	uint64_t killed_born_tick;
	bool doomed; /* an instance that its deploy launched has failed */
	bool user_deploy, has_run, done, finished, asked, terminated, may_upgrade, must_return;
};

/* A client that awaits its answer. */
struct call {
	struct request request;
	bool open, must_succeed;
	uint64_t tick;
	unsigned jobs;   /* the services that have had a schedule since then */
	unsigned models; /* one bit for each that it names */
	uint64_t fingerprints[SERVICES_MAX];
	enum result result;
};

struct world {
	uint64_t seed, dice, tick;
	bool tracing;
	bool calm;         /* nothing new goes wrong */
	bool flaws_mended; /* and bad releases behave too */
	usec_t now_us, wake_us, recover_us, changed_us;
	struct config_file file, applied;
	struct model models[SLOT_COUNT];
	struct call calls[CALLS_MAX];
	unsigned launch_budget, trouble_percent, versions;

	unsigned link; /* all services are launched through one link */
	enum flaw flaws[FOLDERS_MAX][SERVICES_MAX];

	bool refused; /* a request has been */
	bool up;
	bool torn; /* a crash has left saved settings from more than one config */
	struct core core;
	struct core_record record;
	struct model *edited; /* whose record may change now */
	jmp_buf crash;
	unsigned calls_until_crash, allocations_until_failure; /* 0: never */
	unsigned calls_this_turn;

	usec_t shutdown_due_us; /* 0 unless shutdown_timeout binds */
	bool shutdown_asked, killed_in_shutdown;
};

extern struct world world;

// NOLINTBEGIN(bugprone-macro-parentheses): these declare their first argument.
#define for_each_model(it)                                                                         \
	for (struct model *it = world.models; it < world.models + SLOT_COUNT; it++)
#define for_each_run_of(it, of)                                                                    \
	for (struct run *it = run_from(of, 0); it != nullptr;                                      \
	     it = it == (of)->runs ? run_from(of, 1) : nullptr)
#define for_each_run(it) for_each_model(it##_model) for_each_run_of (it, it##_model)
// NOLINTEND(bugprone-macro-parentheses)

static inline struct run *run_from(struct model *model, unsigned position) {
	for (; position < 2; position++) {
		if (model->runs[position].model != nullptr) {
			return &model->runs[position];
		}
	}
	return nullptr;
}

static inline bool has(unsigned set, size_t member) {
	return (set >> member & 1) != 0;
}

static inline bool run_main_alive(const struct run *run) {
	return run->launched && !run->exited;
}

static inline bool run_relayed(const struct run *run) {
	return run->config.listen_count > 0 && run->config.handoff != HANDOFF_SOCKET;
}

static inline bool run_has_processes(const struct run *run) {
	return run_main_alive(run) || run->leftovers || run->hook_running;
}

static inline unsigned service_number(const struct service *service) {
	return (unsigned)(service->config->name[0] - 'a');
}

static inline struct run *sibling(struct run *run) {
	struct run *other = &run->model->runs[run == run->model->runs];
	return other->model != nullptr ? other : nullptr;
}

static inline bool upgrading(const struct slot_record *record) {
	return record->upgrade != UPGRADE_NONE || record->upgrade_queued;
}

static inline bool always_returns(const struct settings *settings) {
	return settings->config.restart == RESTART_ALWAYS &&
	       settings->config.shared->restart_limit == 0 && settings->needs == 0;
}

/* For "%c:%u". */
#define SLOT_NAME(model) 'a' + (model)->service, (model)->index

/* main.c */
unsigned roll(unsigned sides);
bool chance(unsigned percent);
/* As often as this seed has things go wrong, and never once it is calm. */
bool trouble(void);
/* From few values, so that things often happen at the same instant. */
usec_t a_while(void);
[[gnu::format(printf, 1, 2)]] void trace_line(const char *format, ...);
#define TRACE(...) (world.tracing ? trace_line(__VA_ARGS__) : (void)0)
/* `model` may be nullptr. */
_Noreturn void violated(const struct model *model, const char *rule);
#define REQUIRE(holds, model, rule) ((holds) ? (void)0 : violated(model, rule))

/* turns.c */
/* One turn of the supervisor's loop. `act` may be nullptr. */
void turn(void (*act)(void));
/* Takes the next turn before `until_us` and returns true, or else moves the clock there. */
bool step(usec_t until_us);
/* Until nothing more happens. Returns false if an essential service has ended the supervisor. */
bool settle(void);
void finish(void);

/* storm.c and deploys.c: each seed plays one of these two stories. */
void play_storm(void);
void play_deploys(void);

/* heap.c */
/* Frees all that the supervisor had allocated, and returns whether there was anything. */
bool heap_clear(void);

/* configs.c */
bool model_is_job(const struct model *model);
struct service_shared *shared_edit(struct service_config *config);
void file_invent(void);
void file_edit(void);
struct config *file_load(const struct config_file *file);
/* What reading these settings back from saved state gives. */
struct service_config *settings_restore(const struct settings *settings);
const struct settings *settings_of(const struct service_config *config);

/* releases.c */
/* Moves the link to a new folder, which may hold a bad release. */
void link_move(unsigned flawed_percent);
enum flaw flaw_of(const struct run *run);

/* host.c */
void host_recover(void);

/* processes.c */
void run_launch(struct run *run);
void run_schedule(struct run *run, enum happening happening, usec_t delay_us);
void run_signal(struct run *run, int signal);
void run_sweep(struct run *run, int signal);
void run_begin_hook(struct run *run);
void run_crash(struct run *run);
void run_disturb(struct run *run);
void run_calm(struct run *run);
/* Lets all that is due happen, and returns when the next thing will. */
usec_t processes_advance(void);
/* Tells the core what it has not heard yet, and returns whether there was anything. */
bool processes_report(void);

/* requests.c */
void request_random(void);
void request_everything(enum verb verb);
/* For whole services. nullptr if it was refused. */
struct call *request_for(enum verb verb, unsigned services, uint16_t share);
/* Applies the config file. `call` is nullptr at a supervisor's start. */
int request_apply(const struct config_file *file, struct call *call);
void note_shutdown(void);

/* answers.c */
void check_answer(struct request *request, const struct answer *answer);

/* checks.c */
bool run_serves(const struct run *run);
bool model_up(struct model *model);
bool has_processes(struct model *model);
void check_save(struct model *model, const struct slot *slot);
void check_signal(struct run *run, int signal);
void check_sweep(struct run *run, int signal);

/* pauses.c */
void check_turn(void);
void check_settled(void);

#endif
