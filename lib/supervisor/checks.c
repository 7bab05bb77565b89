#include "supervisor/checks.h"

#include <errno.h>

#include "core/host.h"
#include "net/drain.h"
#include "net/probe.h"
#include "supervisor/handoff.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

static void on_probed(void *data, const char *why) {
	struct run *run = data;
	run->extras->checks.probe = nullptr;
	(probe_was_skipped(why) ? core_probe_skipped : core_probed)(run->instance, why);
}

void probe_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct run *run = data;
	struct error verdict;
	if (outcome == HELPER_NOT_STARTED) {
		core_probe_skipped(run->instance, why);
		return;
	}
	error_set(&verdict, 0, "the probe %s", why);
	core_probed(run->instance, outcome == HELPER_SUCCEEDED ? nullptr : verdict.text);
}

static int start_program(struct run *run, const char *command) {
	struct program program;
	program_init(&program, run, ROLE_PROBE);
	program_expand(&program, command);
	helper_start(run_helper(run, ROLE_PROBE), &program, USEC_NEVER);
	return 0;
}

static bool accepted_by_it(void *run, uint32_t inode) {
	return handoff_accepted_by(run, inode);
}

static int expand_headers(struct run *run, struct strv *headers, struct error *error) {
	const char *const *header = run->instance->config->shared->health_headers;
	int result = 0;
	for (; result == 0 && header != nullptr && *header != nullptr; header++) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {};
		result = command_expand_text(run, *header, &text, error);
		if (result == 0 && strv_take(headers, buf_take(&text)) < 0) {
			result = error_no_memory(error);
		}
	}
	return result;
}

static int start_connection(struct run *run, const struct check *check, struct error *error) {
	const struct instance *instance = run->instance;
	[[gnu::cleanup(buf_finish)]] struct buf target = {0};
	int result = check->target != nullptr
	                     ? command_expand_text(run, check->target, &target, error)
	                     : 0;
	[[gnu::cleanup(strv_finish)]] struct strv headers = {};
	if (result == 0 && check->kind == CHECK_HTTP) {
		result = expand_headers(run, &headers, error);
	}
	enum way way = handoff_way(run);
	struct probe_spec spec = {
		.kind = check->kind,
		.target = check->target != nullptr ? buf_text(&target) : nullptr,
		.folder = instance->config->shared->directory != nullptr
	                          ? instance->config->shared->directory
	                          : ".",
		.instance_id = instance_id_of(instance),
		.headers = (const char *const *)headers.items,
		.relay_port = way_is_to_port(way) ? run->record->relay_port : 0,
		.way_unknown = way == WAY_UNKNOWN,
		.accepted_by_it =
			instance->record->phase == PHASE_STARTING ? accepted_by_it : nullptr,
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
	if (check->kind == CHECK_ACCEPT && handoff_way(run) == WAY_UNKNOWN) {
		run->extras->checks.awaits_way = true;
		return;
	}
	/* A reload may have given a running instance its first health check. */
	int result = run_add_extras(run) < 0     ? error_no_memory(&error)
	             : check->kind == CHECK_EXEC ? start_program(run, check->target)
	                                         : start_connection(run, check, &error);
	if (result == -ENOMEM || result == -EMFILE || result == -ENFILE || result == -EAGAIN) {
		core_probe_skipped(instance, error.text);
	} else if (result < 0) {
		core_probed(instance, error.text);
	}
}

void checks_way_found(struct run *run) {
	if (run->extras->checks.awaits_way) {
		run->extras->checks.awaits_way = false;
		core_probed(run->instance, nullptr);
	}
}

static void cancel(struct run *run) {
	struct run_extras *extras = run->extras;
	extras->checks.awaits_way = false;
	if (extras->checks.probe != nullptr) {
		probe_cancel(extras->checks.probe);
		extras->checks.probe = nullptr;
	}
	if (extras->checks.drain != nullptr) {
		drain_stop(extras->checks.drain);
		extras->checks.drain = nullptr;
	}
}

void checks_stop(struct run *run) {
	cancel(run);
	handoff_stop(run);
	relay_finish(run);
}

void host_cancel(struct instance *instance) {
	struct run *run = instance->host;
	if (run == nullptr || run->extras == nullptr) {
		return;
	}
	cancel(run);
	helper_kill(run_helper(run, ROLE_PROBE));
}
