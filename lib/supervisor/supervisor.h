/* The running supervisor: it joins the core to processes, sockets, logs and saved state. */
#ifndef SUPERVISOR_SUPERVISOR_H
#define SUPERVISOR_SUPERVISOR_H

#include "core/core.h"
#include "os/children.h"
#include "supervisor/mode.h"
#include "supervisor/reexec.h"
#include "supervisor/repair.h"
#include "supervisor/settings.h"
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
	/* The supervisor owns it. Without one, it can only go on with saved settings. */
	struct config *config;
	const char *config_path; /* of a config that has faults; nullptr for a wrapped command */
	const char *socket;      /* from -s; for SUPERVISOR_CLEAN_UP, where no one answered */
	usec_t grace_us;         /* SUPERVISOR_CLEAN_UP's --grace, or USEC_UNSET */
	char **argv;             /* the whole command line, for reexec */
};

struct supervisor {
	struct supervisor_options options;
	struct handover handover;
	struct mode mode;
	bool init;
	bool trim_due;    /* reading a config and starting it have left free memory behind */
	char *program;    /* our own path, for reexec: absolute, with its links left in */
	char *socket;     /* nullptr: none */
	char **inherited; /* our environment, less what was meant for us alone */
	int passed;       /* how many sockets systemd has given us */
	int exit_code;

	struct ev_loop *loop;
	ev_io alarm;
	usec_t alarm_us;

	struct core core;
	struct saved saved;
	struct settings_sizes settings_sizes;
	struct repair repair;
	struct slot **slots; /* by row */
	size_t slot_capacity, slot_count, next_row;

	struct logger *logger;
	struct listeners *listeners;
	struct control *control;
	struct endpoint *endpoint;
	struct systemd systemd;
	struct reexec_check *reexec_check;

	struct child keeper;
	int keeper_socket;
	ev_timer keeper_retry;
	bool keeper_failing;

	struct signals signals;
	struct sweep sweep;
};

static inline struct supervisor *supervisor_of(const struct instance *instance) {
	return instance->slot->service->core->host;
}

/* After a reexec, the config that was in use, whatever has become of our folder; else `given`. */
const char *supervisor_config_path(const char *given);
/* Returns the exit code, having reported any error. */
int supervisor_run(const struct supervisor_options *options);

/*
 * What `reexec` asks of a new binary: whether it can read this socket's saved state, and the config
 * if there is one. Returns the exit code, having reported the answer.
 */
int supervisor_check_state(const char *socket, const char *config_path);

#endif
