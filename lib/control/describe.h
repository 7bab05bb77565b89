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

/* Why it is stopping, in backoff or has failed, or nullptr. */
const char *failure_of(const struct slot *slot, const struct instance *instance);
/* Until its deadline, or its next attempt; USEC_UNSET if it has neither. */
usec_t time_left(const struct slot *slot, const struct instance *instance, usec_t now_us);

#endif
