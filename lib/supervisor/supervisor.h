/* The running supervisor: it joins the core to processes, sockets, logs and saved state. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include "core/core.h"
#include "os/children.h"
#include "supervisor/reexec.h"
#include "supervisor/signals.h"
#include "supervisor/state.h"
#include "supervisor/sweep.h"
#include "supervisor/systemd.h"

enum supervisor_task {
	SUPERVISOR_RUN,
	/* Only stop what a dead supervisor left. RESULT_NO_SUPERVISOR if it left no state. */
	SUPERVISOR_CLEAN_UP,
};

struct supervisor_options {
	enum supervisor_task task;
	/* The supervisor owns it. For SUPERVISOR_CLEAN_UP it may be nullptr: saved state is enough.
	 */
	struct config *config;
	const char
		*socket; /* from -s; for SUPERVISOR_CLEAN_UP, the socket that no one answered on */
	usec_t grace_us; /* SUPERVISOR_CLEAN_UP's --grace, or USEC_UNSET */
	char **argv;     /* the whole command line, for reexec */
};

struct supervisor {
	struct supervisor_options options;
	struct handover handover;
	bool wrapper, init;
	bool trim_due;    /* reading a config and starting it have left free memory behind */
	char *socket;     /* nullptr: none */
	char **inherited; /* our environment, less what was meant for us alone */
	char *relay_path; /* once it has been needed */
	int passed;       /* how many sockets systemd has given us */
	int exit_code;

	struct ev_loop *loop;
	ev_io alarm;
	usec_t alarm_us;

	struct core core;
	struct saved saved;
	struct slot **slots; /* by row */
	size_t slot_capacity, slot_count, next_row;

	struct logger *logger;
	struct listeners *listeners;
	struct control *control;
	struct endpoint *endpoint;
	struct systemd systemd;
	struct trial *trial; /* of a new binary */

	struct child keeper;
	int keeper_socket;
	ev_timer keeper_retry;

	struct signals signals;
	struct sweep sweep;
};

static inline struct supervisor *supervisor_of(const struct instance *instance) {
	return instance->slot->service->core->host;
}

[[nodiscard]] int socket_group_of(const struct config *config, gid_t *group, struct error *error);

/* Returns the exit code, having reported any error. */
int supervisor_run(const struct supervisor_options *options);

/*
 * What `reexec` asks of a new binary: whether it can read this socket's saved state, and the config
 * if there is one. Returns the exit code, having reported the answer.
 */
int supervisor_check_state(const char *socket, const char *config_path);

#endif
