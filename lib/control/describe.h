/* What an instance is doing, in the words that `status`, `events` and progress lines share. */
#ifndef CONTROL_DESCRIBE_H
#define CONTROL_DESCRIBE_H

#include "core/view.h"

/* Adds text from a service or a config as part of one line: control characters become spaces. */
void describe_text(struct buf *text, const char *words);
/* Adds `state`, in its colour if asked. */
void describe_state(struct buf *text, enum state state, bool color);
/* Adds why it is in its state and what it waits for, if anything. `instance` may be nullptr. */
void describe_detail(struct buf *text, const struct slot *slot, const struct instance *instance,
                     usec_t now_us);
/* Adds the JSON members that say who it is: name, instance, generation, state and pid. */
void describe_identity(struct buf *json, const struct slot *slot, const struct instance *instance,
                       enum state state);

/* Adds a canary's share as a number of percent. */
void describe_share(struct buf *text, unsigned share);

static inline enum state row_state(const struct slot *slot, const struct instance *instance) {
	return instance != nullptr ? instance_state(instance) : slot_state(slot);
}

static inline usec_t uptime_of(const struct instance *instance, usec_t now_us) {
	return now_us > instance->record->started_us ? now_us - instance->record->started_us : 0;
}

/* The instance's release, or the one that the slot would be restarted on. */
const struct service_config *release_of(const struct slot *slot, const struct instance *instance);
/* 0 unless it is soaking. */
usec_t soak_left(const struct instance *instance, usec_t now_us);
/* On the wall clock; 0 unless it is a job whose schedule is on. */
usec_t next_run_of(const struct slot *slot);
/* Why it is stopping, in backoff or has failed, or nullptr. */
const char *failure_of(const struct slot *slot, const struct instance *instance);
/* Until its deadline, or its next attempt; USEC_UNSET if it has neither. */
usec_t time_left(const struct slot *slot, const struct instance *instance, usec_t now_us);

#endif
