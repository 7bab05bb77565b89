#include "supervisor/hook.h"

#include <inttypes.h>

#include "core/host.h"
#include "core/view.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"

void hook_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct run *run = data;
	if (outcome != HELPER_SUCCEEDED && !run->instance->hook_done &&
	    run->instance->record->phase == PHASE_HOOK) {
		log_about(run, "on_shutdown %s%s; the stop goes on",
		          outcome == HELPER_NOT_STARTED ? "could not start: " : "", why);
	}
	core_hook_done(run->instance);
}

void host_run_hook(struct instance *instance) {
	struct run *run = instance->host;
	if (run != nullptr && helper_running(run_helper(run, ROLE_HOOK))) {
		return;
	}
	if (run == nullptr || run_main(run) == nullptr ||
	    run->record->processes[ROLE_HOOK].pid != 0) {
		core_hook_done(instance);
		return;
	}
	int left_ms = run_grace_left_ms(run);
	struct program program;
	program_init(&program, run, ROLE_HOOK);
	program_setenv(&program, "LASTCALL_REASON=%s", stop_reason_name(instance->record->reason));
	program_setenv(&program, "LASTCALL_GRACE_MS=%d", left_ms);
	program_setenv(&program, "LASTCALL_GRACE=%" PRId64, grace_seconds(left_ms * USEC_PER_MS));
	program_expand(&program, instance->config->shared->on_shutdown);
	helper_start(run_helper(run, ROLE_HOOK), &program, USEC_NEVER);
}
