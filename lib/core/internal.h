/*
 * Shared between the core's files. A function named *_advance looks at how things stand and makes
 * at most one change to the slot's record, returning true if it did. The slot is then saved, and
 * asked again; actions come only after the record that calls for them has been saved.
 */
#ifndef CORE_INTERNAL_H
#define CORE_INTERNAL_H

#include "core/host.h"
#include "core/request.h"
#include "core/view.h"

static inline struct core *slot_core(const struct slot *slot) {
	return slot->service->core;
}

static inline struct instance_record *instance_edit(struct instance *instance) {
	struct slot *slot = instance->slot;
	return &host_edit_slot(slot)->instances[instance->record - slot->record->instances];
}

static inline struct instance *slot_current(const struct slot *slot) {
	return slot->instances[slot->record->current];
}

static inline struct instance *slot_other(const struct slot *slot) {
	return slot->instances[!slot->record->current];
}

static inline bool slot_alive(const struct slot *slot) {
	return slot->instances[0] != nullptr || slot->instances[1] != nullptr;
}

static inline bool slot_wanted(const struct slot *slot) {
	return slot->record->wanted;
}

/* It is not wanted up, and has neither done its work nor failed. */
static inline bool slot_stopped(const struct slot *slot) {
	return !slot->record->wanted && slot->record->outcome == OUTCOME_NONE;
}

static inline bool slot_reverting(const struct slot *slot) {
	return slot->record->deploy_stage == DEPLOY_REJECTED;
}

static inline bool is_job(const struct service_config *config) {
	return config->shared->schedule != nullptr;
}

/* Whether an order to stop would change anything. */
static inline bool slot_active(const struct slot *slot) {
	return slot_wanted(slot) || slot_alive(slot) || slot->deploy_count > 0 ||
	       slot->record->scheduled;
}

static inline bool slot_has(const struct slot *slot, enum fact fact) {
	return (slot->facts >> fact & 1) != 0;
}

static inline bool in_phase(const struct instance *instance, enum phase phase) {
	return instance != nullptr && instance->record->phase == phase;
}

static inline bool instance_stopping(const struct instance *instance) {
	return instance->record->phase > PHASE_READY;
}

/* Accepts nullptr. */
static inline bool instance_running(const struct instance *instance) {
	return instance != nullptr && !instance_stopping(instance);
}

static inline bool stopping_unasked(const struct instance *instance) {
	return instance != nullptr && instance_stopping(instance) &&
	       instance->record->reason <= STOP_UNHEALTHY;
}

static inline bool instance_exited(const struct instance *instance) {
	return instance->record->exit.kind != EXIT_KIND_NONE;
}

/* Whether a stop has connections of its own to see out, so that a successor needs another listener.
 */
static inline bool stop_drains(const struct instance_record *record) {
	return record->was_ready && record->reason != STOP_EXITED;
}

/* core.c */
void core_tick(struct core *core);
void slot_touch(struct slot *slot);
void service_touch(struct service *service);
/* Whether `when` has come. If not, the slot is advanced again then. */
bool slot_due(struct slot *slot, usec_t when);
/* nullptr without memory. */
struct service *service_create(struct core *core);
[[nodiscard]] bool service_reserve_slots(struct service *service, size_t count);
/* To count something in. Without memory the count is lost, and nothing else. */
struct service_stats *stats_to_update(struct service *service);
void service_free(struct service *service);
void slot_free(struct slot *slot);
/* `config` may be nullptr. */
void config_replace(struct service_config **field, struct service_config *config);
/* nullptr clears it. Without memory the text is lost, and nothing else. */
void text_replace(char **field, const char *text);
[[gnu::format(printf, 2, 3)]] void text_format(char **field, const char *format, ...);

/* timers.c */
void timers_update(struct core *core, struct slot *slot);

/* graph.c */
size_t graph_edge_bound(struct service_config *config);
void graph_build(struct core *core, struct edge *edges);
void service_advance(struct service *service);
const struct service *service_influencer(const struct service *service, enum influence influence);
/* Marks all that the named services need, or else all that needs them. */
void graph_mark(struct core *core, bool needs);

/* slot.c */
void slot_init(struct slot *slot, struct service *service);
void slot_settle(struct slot *slot);
void slot_recount(struct slot *slot);
/* Saves the record and brings listeners and tallies in line with it. */
void slot_commit(struct slot *slot);
/* The same, from outside the slot's own advance. */
void slot_changed(struct slot *slot);

/* start.c */
/* Whether a launch would have to wait for what the service follows. */
bool launch_delayed(const struct slot *slot, bool candidate);
/* Waiting for a need that no one is starting would leave requests without an answer. */
bool launch_give_up(struct slot *slot, bool candidate);
bool launch_advance(struct slot *slot);

/* slot_release.c */
/* Sets one of the slot's releases, and its number in the record. `release` may be nullptr. */
void release_set(struct slot *slot, struct service_config **field, struct service_config *release);
bool same_folder(const struct service_config *a, const struct service_config *b);
/* Makes `release` the slot's own. The one that it had becomes the previous one, if it was good. */
void release_adopt(struct slot *slot, struct service_config *release);
/* Judges the slot's own release by the instance that runs now, which is about to be replaced. */
void release_note_running(struct slot *slot);
/* Settles, and returns, what the next launch starts from. */
struct service_config *release_for_launch(struct slot *slot, bool candidate);
void release_join_siblings(struct slot *slot);
/* Gives new slots their siblings' release, unless a deploy has yet to decide which that is. */
void release_share(struct service *service);
/* Applies reloaded settings to those of the service's releases that they do not outdate. */
void release_refresh(struct service *service);

/* instance.c */
struct instance *instance_create(struct slot *slot, unsigned position,
                                 struct service_config *config);
void instance_free(struct instance *instance);
void instance_enter(struct instance *instance, enum phase phase);
/* True the first time that this supervisor asks in this phase. */
bool instance_act(struct instance *instance);
[[gnu::format(printf, 4, 5)]] void report(struct slot *slot, const struct instance *instance,
                                          enum weight weight, const char *format, ...);
/* The same, with more of the event filled in. */
[[gnu::format(printf, 2, 3)]] void report_event(struct event event, const char *format, ...);

/* ready.c */
/* Whether replacing it should wait a moment, until it is known to be ready. Accepts nullptr. */
bool starting_may_be_serving(struct instance *instance);
bool starting_advance(struct instance *instance);

/* health.c */
/* Begins the next probe or times out the one under way, when that is due. */
void probe_advance(struct instance *instance, const struct check *check);
/* Whether it has passed a health check since `when`, or has none to pass. */
bool healthy_since(const struct instance *instance, usec_t when);
bool ready_advance(struct instance *instance);

/* stop.c */
void stop_begin(struct instance *instance, enum stop_reason reason, usec_t grace_us);
bool stop_hasten(struct instance *instance, usec_t grace_us);
void stop_kill(struct instance *instance);
bool stop_advance(struct instance *instance);

/* outcome.c */
void instance_end(struct instance *instance);
/* It has just been found unhealthy. Its replacement need not wait for its stop. */
void instance_condemn(struct instance *instance);
bool instance_succeeded(const struct instance *instance);
/* Why it has ended or is stopping: "exited with status 1 before it was ready". */
void instance_explain(const struct instance *instance, struct error *why);
/* Leaves the slot stopped, done or failed until someone asks for it again. */
void slot_give_up(struct slot *slot, enum outcome outcome);

/* orders.c */
void order_start(struct slot *slot);
void order_restart(struct slot *slot);
void order_stop(struct slot *slot, enum stop_reason reason, usec_t grace_us);
void order_kill(struct slot *slot, enum stop_reason reason);
void slot_want_up(struct slot *slot);
/* Whether a slot is started for the sake of what needs it, without being named. */
bool slot_starts_unnamed(const struct slot *slot);
bool order_advance(struct slot *slot);

/* upgrade.c */
/* Whether its deploy has come far enough for its queued upgrade to take its turn. */
bool upgrade_due(const struct slot *slot);
/* Whether the current instance and its successor may run side by side. */
bool upgrade_overlaps(const struct slot *slot);
void upgrade_schedule(struct service *service);
/* Notices that a new instance has failed. */
bool upgrade_check(struct slot *slot);
bool upgrade_advance(struct slot *slot);
void upgrade_ready(struct instance *instance);
void upgrade_pass(struct instance *instance);
void upgrade_fail(struct slot *slot, struct instance *culprit, const char *why);
/* Turns the slot around, toward the release that it had. */
void upgrade_revert(struct slot *slot);

/* soak.c */
void soak_note_baseline(struct slot *slot);
bool soak_advance(struct instance *candidate);

/* job.c */
/* Turns a job's schedule on or off. The caller saves the record. */
void job_schedule(struct slot *slot, bool on);

/* shutdown.c */
void shutdown_for_essential(struct slot *slot);
void shutdown_order(struct core *core);
/* Returns true if everything is to start anew. */
bool shutdown_advance(struct core *core);

/* reconcile.c */
/* Returns a slot that has no process to where a first start begins. */
void slot_renew(struct slot *slot);
/* Brings every slot in line with the config. `request` may be nullptr, and so may
 * `deploy`, an empty one that it takes over, if no slot can be outdated. */
void slots_reconcile(struct core *core, struct request *request, struct deploy *deploy);

/* request.c */
/* `request` may be nullptr. */
void start_as_need(struct request *request, struct slot *slot);

/* watch.c */
enum awaits {
	AWAITS_NOTHING,
	AWAITS_START,
	AWAITS_READY,
	AWAITS_STOP, /* the end of the stop that is ordered */
	AWAITS_IDLE, /* neither running nor wanted up */
	AWAITS_DEPLOY,
	AWAITS_REVERT,
};

[[nodiscard]] int request_reserve(struct request *request, size_t watch_count, struct error *error);
void request_watch(struct request *request, struct slot *slot, enum awaits awaits);
void request_watch_deploy(struct request *request, struct slot *slot, enum awaits awaits,
                          struct deploy *deploy);
void requests_advance(struct core *core);
void watches_review(struct slot *slot);
void watches_satisfy(struct slot *slot, enum awaits awaits);
void watches_fail(struct slot *slot, enum awaits awaits, struct instance *culprit, const char *why);
/* `failure` is nullptr if the deploy has succeeded. */
void watches_end_deploy(struct slot *slot, const struct deploy *deploy, const char *failure);
void watches_note_kill(struct slot *slot);
void watches_note_cut(struct slot *slot, unsigned connections);

#endif
