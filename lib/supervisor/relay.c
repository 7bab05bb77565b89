#include "supervisor/relay.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/listeners.h"
#include "net/port.h"
#include "os/clock.h"
#include "os/loop.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

#define RELAY_NAME "lastcall-relay"
constexpr usec_t RETRY_US = 200 * USEC_PER_MS;
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))

static bool relayed(const struct instance *instance) {
	return instance->config->listen_count > 0 && instance->config->handoff != HANDOFF_SOCKET;
}

/* The one that came with this binary: where it is installed, wherever that is, or in the build
 * tree. */
static int find_program(struct supervisor *supervisor, struct error *error) {
	static const char *const places[] = {LASTCALL_LIBEXEC_FROM_BIN, ("../" RELAY_NAME), "."};
	char path[PATH_MAX + 64] = "";
	char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : nullptr;
	for (size_t i = 0;
	     supervisor->relay_path == nullptr && slash != nullptr && i < COUNT_OF(places); i++) {
		snprintf(slash, sizeof(path) - (size_t)(slash - path), "/%s/" RELAY_NAME,
		         places[i]);
		supervisor->relay_path =
			access(path, X_OK) == 0 ? realpath(path, nullptr) : nullptr;
	}
	if (supervisor->relay_path == nullptr) {
		supervisor->relay_path = realpath(LASTCALL_LIBEXEC "/" RELAY_NAME, nullptr);
	}
	return supervisor->relay_path != nullptr
	               ? 0
	               : error_system(error, errno, "cannot find " LASTCALL_LIBEXEC "/" RELAY_NAME);
}

static bool port_promised(void *data, uint16_t port) {
	const struct saved *saved = data;
	for (size_t i = 0; i < saved->rows.row_count; i++) {
		const struct run_record *runs = saved_row(saved, i)->runs;
		if (runs[0].relay_port == port || runs[1].relay_port == port) {
			return true;
		}
	}
	return false;
}

int relay_prepare(struct run *run, struct error *error) {
	struct supervisor *supervisor = supervisor_of(run->instance);
	if (!relayed(run->instance)) {
		return 0;
	}
	int result = find_program(supervisor, error);
	if (result < 0 || (result = port_pick(port_promised, &supervisor->saved, error)) < 0) {
		return result;
	}
	run->record->relay_port = (uint16_t)result;
	return 0;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	relay_ensure(timer->data);
}

static void retry_later(struct run *run) {
	ev_timer *timer = &run->extras->relay.retry;
	ev_set_cb(timer, on_retry);
	timer->data = run;
	timer_set(supervisor_of(run->instance)->loop, timer, RETRY_US);
}

static void could_not_start(struct run *run, const char *why) {
	if (!run->extras->relay.failing) {
		log_about(run,
		          "its relay could not start: %s; clients wait while it is tried again",
		          why);
	}
	run->extras->relay.failing = true;
	retry_later(run);
}

static void start(struct run *run) {
	const struct instance *instance = run->instance;
	struct supervisor *supervisor = supervisor_of(instance);
	struct program program;
	struct spawn_spec *spec = &program.spec;
	program_init(&program, run, ROLE_RELAY);
	if (program.result == 0) {
		program.result = find_program(supervisor, &program.error);
	}
	size_t count = listeners_fds(supervisor->listeners, instance_id_of(instance),
	                             &spec->fds[FIRST_PASSED_FD]);
	char port[8];
	char passed[32];
	snprintf(port, sizeof(port), "%u", run->record->relay_port);
	snprintf(passed, sizeof(passed), "LISTEN_FDS=%zu", count);
	char *mode = instance->config->handoff == HANDOFF_HTTP ? "http" : "tcp";
	spec->fd_count += (int)count;
	spec->argv = (char *[]){supervisor->relay_path, mode, port, nullptr};
	spec->envp = (char *[]){passed, SPAWN_LISTEN_PID, nullptr};
	spec->open_first = spec->account->uid != (uid_t)-1;
	/* One that comes before the relay listens for it must wait, and not kill it. */
	spec->blocked = SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGTERM);
	run->extras->relay.started_us = clock_now();
	helper_start(run_helper(run, ROLE_RELAY), &program, USEC_NEVER);
}

static bool wanted(const struct run *run) {
	const struct instance_record *record = run->instance->record;
	return relayed(run->instance) && record->was_ready && record->phase <= PHASE_DRAIN &&
	       record->exit.kind == EXIT_KIND_NONE && !run->instance->stranded;
}

void relay_ensure(struct run *run) {
	if (!wanted(run)) {
		return;
	}
	struct child *relay = run_child(run, ROLE_RELAY);
	if (relay->pid == 0) {
		start(run);
	}
	if (run->extras->relay.draining) {
		child_signal(relay, SIGUSR1, 0);
	}
}

void relay_drain(struct run *run) {
	if (relayed(run->instance)) {
		run->extras->relay.draining = true;
		child_signal(run_child(run, ROLE_RELAY), SIGUSR1, 0);
		relay_ensure(run);
	}
}

void relay_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct run *run = data;
	struct run_extras *extras = run->extras;
	if (outcome == HELPER_NOT_STARTED) {
		could_not_start(run, why);
		return;
	}
	if (!wanted(run)) {
		return;
	}
	bool brief = clock_now() - extras->relay.started_us < RETRY_US;
	if (!brief || !extras->relay.failing) {
		log_about(run, "its relay %s; starting another", why);
	}
	if (brief && extras->relay.failing) {
		retry_later(run);
	} else {
		relay_ensure(run);
	}
	extras->relay.failing = brief;
}
