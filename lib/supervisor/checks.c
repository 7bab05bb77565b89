#include "supervisor/checks.h"

#include "core/host.h"
#include "net/drain.h"
#include "net/probe.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

static void on_probed(void *data, const char *why) {
	struct run *run = data;
	run->extras->checks.probe = nullptr;
	core_probed(run->instance, why);
}

void probe_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct run *run = data;
	struct error verdict;
	error_set(&verdict, 0, "%s%s", outcome == HELPER_NOT_STARTED ? "" : "the probe ", why);
	core_probed(run->instance, outcome == HELPER_SUCCEEDED ? nullptr : verdict.text);
}

static int start_program(struct run *run, const char *command) {
	struct program program;
	program_init(&program, run, ROLE_PROBE);
	program_expand(&program, command);
	helper_start(run_helper(run, ROLE_PROBE), &program, USEC_NEVER);
	return 0;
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
	             : check->kind == CHECK_EXEC ? start_program(run, check->target)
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
	helper_kill(run_helper(run, ROLE_PROBE));
}
