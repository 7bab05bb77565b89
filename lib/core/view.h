/* The core's state, as it is shown to users. */
#ifndef CORE_VIEW_H
#define CORE_VIEW_H

#include "core/host.h"

/* "web", or "web:2" where the service has several instances. */
struct label {
	char text[SERVICE_NAME_MAX + 16];
};

/* "exited with status 1", "was killed by SIGSEGV". */
struct exit_text {
	char text[48];
};

const char *state_name(enum state state);
const char *stop_reason_name(enum stop_reason reason);
const char *failure_name(enum failure failure);
struct label slot_label(const struct slot *slot);
struct exit_text exit_describe(struct exit_status exit);

/* nullptr if there is none, or if it was removed and has stopped. */
struct service *core_find(const struct core *core, const char *name);
const struct service_stats *service_stats(const struct service *service);
/* False for a slot that the config no longer has, once it has stopped. */
bool slot_visible(const struct slot *slot);
/* That of its current instance; else of the one that is leaving; else its state at rest. */
enum state slot_state(const struct slot *slot);
enum state instance_state(const struct instance *instance);
/* Its failures in quick succession; 0 once its instance has had a long run. */
unsigned slot_recent_failures(const struct slot *slot, usec_t now_us);
/* The release that a crash would restart. */
struct service_config *slot_release(const struct slot *slot);
/* The new instance of its upgrade, until that has passed; else nullptr. */
struct instance *slot_candidate(const struct slot *slot);
/* It is ready, and gets no new connections while its successor soaks. */
bool instance_standing_by(const struct instance *instance);
/* When its soak is over, or 0 if it is not soaking. A canary stays after that. */
usec_t instance_soak_end(const struct instance *instance);
/* A canary's share of new connections, in hundredths of a percent; 0 for any other instance. */
unsigned instance_share(const struct instance *instance);
/* What a shell would report of its last exit. */
int slot_exit_code(const struct slot *slot);
/* 1 to 5 while it stops, else 0. */
int instance_step(const struct instance *instance);
/* A neighbour that keeps the slot from starting, upgrading or stopping now, or nullptr. */
const struct service *slot_blocker(const struct slot *slot);
/* Whether a reload that brings `config` replaces what it runs, or is about to. */
bool slot_outdated(const struct slot *slot, const struct service_config *config);

/*
 * Whether a load balancer should send it traffic: an instance is ready with no stop ordered (or,
 * for a oneshot, done). It holds through an upgrade in which clients are served or can queue.
 */
bool service_ready(const struct service *service);
/* The same for every service that starts by itself or has been started, but oneshots. */
bool core_all_ready(const struct core *core);

#endif
