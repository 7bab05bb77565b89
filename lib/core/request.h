/* What users ask of the core. Each request gets exactly one answer, unless it is forgotten first.
 */
#ifndef CORE_REQUEST_H
#define CORE_REQUEST_H

#include "core/core.h"

enum verb {
	VERB_START,
	VERB_TERMINATE,
	VERB_KILL,
	VERB_RESTART,
	VERB_UPGRADE,
	VERB_ROLLBACK,
	VERB_PROMOTE,
	VERB_WAIT_STOPPED,
	VERB_WAIT_READY,
	VERB_RELOAD,
	VERB_SHUTDOWN,
};

struct target {
	struct service *service;
	int instance; /* -1: all */
};

struct answer {
	enum result result;
	const char
		*message; /* lines, with no newline at the end; with RESULT_OK it may be nullptr */
	const char *output; /* what explains a failure, under a heading; or nullptr */
};

/* Ties a request to one slot whose news it awaits. */
struct watch {
	struct list link; /* in the slot's list until the news has come */
	struct request *request;
	struct slot *slot;
	struct deploy *deploy; /* whose end it awaits, or nullptr */
	uint8_t awaits;
};

/* The caller owns it, and fills in the first part of a zeroed one. */
struct request {
	enum verb verb;
	usec_t grace_us; /* USEC_UNSET: each service's own */
	usec_t soak_us;  /* the same */
	uint16_t share;  /* of new connections for a canary, in hundredths of a percent; 0: none */
	bool all;        /* every service, with none of them named */
	/* Called from core_run. It may free the request, and must not call the core. */
	void (*answered)(struct request *request, const struct answer *answer);

	struct list link;
	struct watch *watches;
	size_t watch_count, pending;
	struct buf notes; /* lines for the answer; the caller may take them sooner */
	char *killed;     /* the first whose stop came to SIGKILL */
	unsigned kill_count, connections_cut;
};

/*
 * Both return 0 once the work is ordered and saved; the answer follows. With a negative errno
 * nothing has changed and no answer comes.
 */
[[nodiscard]] int core_request(struct core *core, struct request *request,
                               const struct target *targets, size_t target_count,
                               struct error *error);
/* Starts on a config, or moves to a new one. It owns `config` on success. `request` may be nullptr.
 */
[[nodiscard]] int core_apply(struct core *core, struct config *config, struct request *request,
                             struct error *error);
/* The work goes on, unanswered. It does nothing to a request that has had its answer. */
void core_forget(struct request *request);

/* A shutdown for which no one awaits an answer. It cannot fail. */
void core_shutdown(struct core *core, usec_t grace_us);
/* Shuts down by SIGKILL. */
void core_kill_all(struct core *core);
/* Signals the slot's main processes, and returns whether it had any. */
bool core_signal(struct slot *slot, int signal);

#endif
