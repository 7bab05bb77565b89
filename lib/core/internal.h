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

static inline struct instance *slot_current(const struct slot *slot) {
	return slot->instances[slot->record.current];
}

static inline struct instance *slot_other(const struct slot *slot) {
	return slot->instances[!slot->record.current];
}

static inline bool slot_alive(const struct slot *slot) {
	return slot->instances[0] != nullptr || slot->instances[1] != nullptr;
}

static inline bool slot_wanted(const struct slot *slot) {
	return slot->record.rest == STATE_WAITING || slot->record.rest == STATE_BACKOFF;
}

/* Whether an order to stop would change anything. */
static inline bool slot_active(const struct slot *slot) {
	return slot_wanted(slot) || slot_alive(slot) || slot->record.upgrade_queued ||
	       slot->record.upgrade != UPGRADE_NONE;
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

static inline bool instance_exited(const struct instance *instance) {
	return instance->record->exit.kind != EXIT_KIND_NONE;
}

/* Whether a stop has connections of its own to see out, so that a successor needs another door. */
static inline bool stop_drains(const struct instance_record *record) {
	return record->was_ready && record->reason != STOP_EXITED;
}

/* core.c */
void core_tick(struct core *core);
void slot_touch(struct slot *slot);
void service_touch(struct service *service);
/* Whether `when` has come. If not, the slot is advanced again then. */
bool slot_due(struct slot *slot, usec_t when);
void service_free(struct service *service);
void slot_free(struct slot *slot);
void config_replace(struct service_config **place, struct service_config *config);
/* nullptr clears it. Without memory the text is lost, and nothing else. */
void text_replace(char **place, const char *text);
[[gnu::format(printf, 2, 3)]] void text_format(char **place, const char *format, ...);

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
/* Saves the record and brings doors and tallies in line with it. */
void slot_commit(struct slot *slot);
void slot_use(struct slot *slot, struct service_config *config);

/* instance.c */
struct instance *instance_create(struct slot *slot, unsigned position,
                                 struct service_config *config);
void instance_free(struct instance *instance);
void instance_enter(struct instance *instance, enum phase phase);
/* True the first time that this supervisor asks in this phase. */
bool instance_act(struct instance *instance);
[[gnu::format(printf, 4, 5)]] void report(struct slot *slot, const struct instance *instance,
                                          enum weight weight, const char *format, ...);

/* ready.c */
/* Whether replacing it should wait a moment, until it is known to be ready. Accepts nullptr. */
bool starting_may_be_serving(struct instance *instance);
bool starting_advance(struct instance *instance);
bool ready_advance(struct instance *instance);

/* stop.c */
void stop_begin(struct instance *instance, enum stop_reason reason, usec_t grace_us);
bool stop_hasten(struct instance *instance, usec_t grace_us);
void stop_kill(struct instance *instance);
bool stop_advance(struct instance *instance);

/* outcome.c */
void instance_end(struct instance *instance);
/* Leaves the slot stopped, done or failed until someone asks for it again. */
void slot_come_to_rest(struct slot *slot, enum state state);

/* orders.c */
void order_start(struct slot *slot);
void order_restart(struct slot *slot);
void order_stop(struct slot *slot, enum stop_reason reason, usec_t grace_us);
void order_kill(struct slot *slot, enum stop_reason reason);
void order_upgrade(struct slot *slot);
/* Whether a slot is started for the sake of what needs it, without being named. */
bool slot_starts_unnamed(const struct slot *slot);
bool order_advance(struct slot *slot);

/* upgrade.c */
void upgrade_schedule(struct service *service);
bool upgrade_advance(struct slot *slot);
void upgrade_proven(struct instance *instance);
void upgrade_fail(struct slot *slot, struct instance *culprit, const char *why);
void upgrade_abandon(struct slot *slot);

/* shutdown.c */
void shutdown_for_essential(struct slot *slot);
void shutdown_order(struct core *core);
/* Returns true if everything is to start anew. */
bool shutdown_advance(struct core *core);

/* reconcile.c */
/* Returns a slot that has no process to where a first start begins. */
void slot_renew(struct slot *slot);
/* Brings every slot in line with the config. `request` may be nullptr. */
void slots_reconcile(struct core *core, struct request *request);

/* request.c */
/* `request` may be nullptr. */
void start_as_need(struct request *request, struct slot *slot);

/* watch.c */
enum awaits {
	AWAITS_NOTHING,
	AWAITS_START,
	AWAITS_READY,
	AWAITS_STOP, /* the end of the stop that is ordered */
	AWAITS_REST,
	AWAITS_UPGRADE_BEGIN,
	AWAITS_UPGRADE_END,
};

[[nodiscard]] int request_reserve(struct request *request, size_t watch_count, struct error *error);
void request_watch(struct request *request, struct slot *slot, enum awaits awaits);
[[gnu::format(printf, 4, 5)]] void request_answer(struct request *request, enum result result,
                                                  struct instance *culprit, const char *format,
                                                  ...);
void requests_advance(struct core *core);
void watches_review(struct slot *slot);
/* Moves the watches that await one thing on to the next, or to AWAITS_NOTHING. */
void watches_pass(struct slot *slot, enum awaits from, enum awaits to);
void watches_fail(struct slot *slot, enum awaits awaits, struct instance *culprit, const char *why);
void watches_note_kill(struct slot *slot);

#endif
