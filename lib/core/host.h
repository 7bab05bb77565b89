/*
 * All that the core asks of the world. The supervisor implements it with system calls and the
 * simulator with fakes. An action that fails or is over at once may report the event that ends it
 * before it returns; it calls nothing else of the core.
 *
 * A record is saved before the action that it calls for. After a crash the core repeats the
 * action, so the host ignores a launch or a hook that it knows has already happened.
 */
#ifndef CORE_HOST_H
#define CORE_HOST_H

#include "core/core.h"

usec_t host_now(struct core *core);
usec_t host_wall_time(struct core *core);

/* Finds room in saved state for `count` more slots, so that host_slot_added cannot fail. */
[[nodiscard]] int host_reserve(struct core *core, size_t count, struct error *error);
/* Returns the zeroed record of the last of its service's slots. */
const struct slot_record *host_slot_added(struct slot *slot);
void host_slot_removed(struct slot *slot);
/*
 * A slot's record is changed where it is saved. This returns it for that: a crash undoes the
 * changes, until host_save_slot or an edit of another slot saves them and ends the edit.
 */
struct slot_record *host_edit_slot(struct slot *slot);
/* Each saves a record whole or not at all. */
void host_save_slot(struct slot *slot);
void host_save_core(struct core *core);

/*
 * A new reference to the release to launch, saved already. `config` itself if nothing differs, or
 * on any failure. With `follow`, links lead where they do now. Env files are read again, unless
 * they hold what `rejected`, which may be nullptr, holds.
 */
struct service_config *host_resolve(struct core *core, struct service_config *config, bool follow,
                                    const struct service_config *rejected);
/* The slot's `scheduled` or its settings may have changed. It may call core_set_due. */
void host_schedule_changed(struct slot *slot);

/* False while enough launches are under way. The host runs the core again when they are not. */
bool host_can_launch(struct core *core);
/*
 * Opens the listeners, if they are not open, and starts the main process. core_started or
 * core_launch_failed follows, unless it returns a negative errno.
 */
[[nodiscard]] int host_launch(struct instance *instance, struct error *error);
/* For one of the slot's two positions. LISTEN_STANDBY tries to open what is not open. */
void host_set_listen_state(struct slot *slot, unsigned position, enum listen_state listen_state);
/* The way that connections reach it, by name. nullptr without `listen`, or until it is known. */
const char *host_handoff(const struct instance *instance);
/* Whether its listeners can give a canary a share of the connections. */
bool host_can_share(struct core *core, const struct service_config *config);
/* What its relay has passed since it began. False if nothing counts them. */
bool host_traffic(const struct instance *instance, struct traffic *counts);
/* core_probed or core_probe_skipped follows. */
void host_probe(struct instance *instance, const struct check *check);
/* core_connections follows whenever the counts change. A relay starts ending its connections. */
void host_drain(struct instance *instance);
/* Ends a probe or a count of connections. Nothing follows. */
void host_cancel(struct instance *instance);
/* core_hook_done follows, whatever becomes of the hook. None is begun for a service that is dead.
 */
void host_run_hook(struct instance *instance);
/* To the main process. If none was ever started, core_exited follows. */
void host_signal(struct instance *instance, int signal);
/* The same, but also to all the rest of its processes, except its hook and its relay. */
void host_signal_all(struct instance *instance, int signal);
/* To every process of the instance. core_lingering follows if there are any, and then core_gone. */
void host_sweep(struct instance *instance, int signal);
void host_last_output(const struct instance *instance, struct buf *text);
/* The instance is about to be freed. */
void host_release(struct instance *instance);

enum weight {
	WEIGHT_DETAIL,  /* for those who follow events */
	WEIGHT_ROUTINE, /* also worth a line in the log */
	WEIGHT_TROUBLE,
};

/* What raises an alarm. */
enum failure {
	FAILURE_NONE,
	FAILURE_CRASH, /* or a oneshot's bad exit */
	FAILURE_HEALTH,
	FAILURE_START,
	FAILURE_TIMEOUT,
	FAILURE_DEADLINE,
	FAILURE_REVERT,
	FAILURE_COUNT,
};

struct event {
	struct slot *slot;
	const struct instance *instance; /* nullptr if it concerns none */
	enum state state;
	enum weight weight;
	const char *reason;
	/* "old" or "new" where `state` is only that instance's, as the slot has another. */
	const char *role;
	bool deploy; /* it tells of a deploy or a schedule, and `state` has not changed */

	enum failure failure;
	struct exit_status exit;        /* of what failed, if it has exited */
	const struct instance *culprit; /* for host_last_output, or nullptr */
	const char *output;             /* the culprit's, if that has gone; else nullptr */
};

void host_event(const struct event *event);
/* The shutdown has begun. */
void host_shutting_down(struct core *core, const char *reason);

#endif
