/* The running supervisor: it joins the core to processes, sockets, logs and saved state. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include "config/config.h"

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

/* Returns the exit code, having reported any error. */
int supervisor_run(const struct supervisor_options *options);

/*
 * What `reexec` asks of a new binary: whether it can read this socket's saved state, and the config
 * if there is one. Returns the exit code, having reported the answer.
 */
int supervisor_check_state(const char *socket, const char *config_path);

#endif
