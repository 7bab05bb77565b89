/* A process that works for a service: a hook, an exec probe, a relay or an alarm. */
#ifndef SUPERVISOR_HELPER_H
#define SUPERVISOR_HELPER_H

#include "os/children.h"

struct program;
struct supervisor;

enum helper_outcome : uint8_t {
	HELPER_SUCCEEDED,
	HELPER_FAILED,      /* `why` reads "exited with code 1" */
	HELPER_TIMED_OUT,   /* it has been killed; `why` reads "timed out after 5s" */
	HELPER_NOT_STARTED, /* `why` is the error */
};

struct helper {
	struct child child; /* its pid is 0 unless the helper runs */
	struct supervisor *supervisor;
	/* Called once for each start. It may start the helper again, or free it. */
	void (*ended)(void *data, enum helper_outcome outcome, const char *why);
	void *data;
	ev_timer timeout;
	usec_t limit_us;
};

void helper_init(struct helper *helper, struct supervisor *supervisor,
                 void (*ended)(void *data, enum helper_outcome outcome, const char *why),
                 void *data);
/*
 * Consumes `program`. `limit_us` may be USEC_NEVER. Every failure goes to `ended`, which may be
 * called before this returns.
 */
void helper_start(struct helper *helper, struct program *program, usec_t limit_us);
/* Sends SIGKILL to it and to all that it has started. `ended` is not called. */
void helper_kill(struct helper *helper);
/* Stops watching it, and leaves it running. `ended` is not called. */
void helper_forget(struct helper *helper);

static inline bool helper_running(const struct helper *helper) {
	return helper->child.pid != 0;
}

#endif
