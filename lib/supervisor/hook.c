#include "supervisor/hook.h"

#include <inttypes.h>

#include "core/host.h"
#include "core/view.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

void hook_exited(struct child *child, int wait_status) {
	struct run *run = CONTAINER_OF(child, struct member, child)->run;
	supervisor_of(run->instance)->sweep.due = true;
	if (wait_status != 0 && !run->instance->hook_done &&
	    run->instance->record->phase == PHASE_HOOK) {
		log_about(run, "on_shutdown %s; the stop goes on",
		          describe_wait_status(wait_status).text);
	}
	core_hook_done(run->instance);
}

static void give_up(struct run *run, const char *why) {
	log_about(run, "on_shutdown could not start: %s; the stop goes on", why);
	core_hook_done(run->instance);
}

static void on_spawned(void *run, const struct spawn_failure *failure) {
	if (failure != nullptr) {
		give_up(run, failure->error.text);
	}
}

static int start(struct run *run, struct error *error) {
	const struct instance *instance = run->instance;
	struct spawn_spec spec;
	int result = command_prepare(run, ROLE_HOOK, &spec, error);
	if (result < 0) {
		return result;
	}
	int left_ms = run_grace_left_ms(run);
	struct variables variables = {0};
	variables_add(&variables, "LASTCALL_REASON=%s", stop_reason_name(instance->record->reason));
	variables_add(&variables, "LASTCALL_GRACE_MS=%d", left_ms);
	variables_add(&variables, "LASTCALL_GRACE=%" PRId64, grace_seconds(left_ms * USEC_PER_MS));
	spec.done = on_spawned;
	return command_start(run, ROLE_HOOK, instance->config->on_shutdown, &variables, &spec,
	                     error);
}

void host_run_hook(struct instance *instance) {
	struct run *run = instance->host;
	struct error error;
	if (run != nullptr && run_child(run, ROLE_HOOK)->pid != 0) {
		return;
	}
	if (run == nullptr || run_main(run) == nullptr ||
	    run->record->processes[ROLE_HOOK].pid != 0) {
		core_hook_done(instance);
	} else if (start(run, &error) < 0) {
		give_up(run, error.text);
	}
}
