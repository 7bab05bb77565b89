#include "supervisor/checks.h"

#include <signal.h>

#include "core/host.h"
#include "net/drain.h"
#include "net/probe.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

static void on_probed(void *data, const char *why) {
	struct run *run = data;
	run->extras->checks.probe = nullptr;
	core_probed(run->instance, why);
}

void probe_exited(struct child *child, int wait_status) {
	struct run *run = CONTAINER_OF(child, struct member, child)->run;
	struct error why;
	error_set(&why, 0, "the probe %s", describe_wait_status(wait_status).text);
	supervisor_of(run->instance)->sweep.due = true;
	core_probed(run->instance, wait_status == 0 ? nullptr : why.text);
}

static void on_spawned(void *data, const struct spawn_failure *failure) {
	struct run *run = data;
	if (failure != nullptr) {
		child_forget(run_child(run, ROLE_PROBE));
		core_probed(run->instance, failure->error.text);
	}
}

static int start_program(struct run *run, const char *command, struct error *error) {
	struct spawn_spec spec;
	int result = command_prepare(run, ROLE_PROBE, &spec, error);
	if (result < 0) {
		return result;
	}
	spec.done = on_spawned;
	return command_start(run, ROLE_PROBE, command, &(struct variables){0}, &spec, error);
}

static int start_connection(struct run *run, const struct check *check, struct error *error) {
	const struct instance *instance = run->instance;
	[[gnu::cleanup(buf_finish)]] struct buf target = {0};
	int result = check->target != nullptr
	                     ? command_expand_text(run, check->target, &target, error)
	                     : 0;
	struct probe_spec spec = {
		.kind = check->kind,
		.target = check->target != nullptr ? buf_text(&target) : nullptr,
		.folder =
			instance->config->directory != nullptr ? instance->config->directory : ".",
		.instance_id = instance_id_of(instance),
		.relay_port = run->record->relay_port,
		.done = on_probed,
		.data = run,
	};
	return result < 0 ? result
	                  : probe_start(&run->extras->checks.probe,
	                                supervisor_of(instance)->listeners, &spec, error);
}

void host_probe(struct instance *instance, const struct check *check) {
	struct run *run = instance->host;
	struct error error;
	/* A reload may have given a running instance its first health check. */
	int result = run_add_extras(run) < 0     ? error_no_memory(&error)
	             : check->kind == CHECK_EXEC ? start_program(run, check->target, &error)
	                                         : start_connection(run, check, &error);
	if (result < 0) {
		core_probed(instance, error.text);
	}
}

void checks_stop(struct run *run) {
	struct run_extras *extras = run->extras;
	if (extras->checks.probe != nullptr) {
		probe_cancel(extras->checks.probe);
		extras->checks.probe = nullptr;
	}
	if (extras->checks.drain != nullptr) {
		drain_stop(extras->checks.drain);
		extras->checks.drain = nullptr;
	}
}

void host_cancel(struct instance *instance) {
	struct run *run = instance->host;
	if (run == nullptr || run->extras == nullptr) {
		return;
	}
	checks_stop(run);
	struct child *program = run_child(run, ROLE_PROBE);
	if (program->pid != 0) {
		/* It leads its group, so while it is there that number is no one else's. */
		child_signal(program, SIGKILL, 0);
		kill(-program->pid, SIGKILL);
		child_forget(program);
	}
}
