/* From the launch until an instance is ready. */
#include "base/units.h"
#include "core/internal.h"

/* What makes it ready now, or nullptr. */
static const char *sign_of_readiness(struct instance *instance) {
	const struct check *ready = &instance->config->ready;
	usec_t began = instance->record->started_us;
	bool candidate = instance->record->candidate;
	bool exited = instance_exited(instance);
	if (!instance->started || (exited && candidate)) {
		return nullptr;
	}
	switch (ready->kind) {
	case CHECK_NONE:
		return nullptr;
	case CHECK_STARTED:
		if (!candidate) {
			return "it has started";
		}
		return slot_due(instance->slot, began + STABLE_RUN_US) ? "it has run for 1s"
		                                                       : nullptr;
	case CHECK_DELAY:
		return !exited && slot_due(instance->slot, began + ready->delay_us)
		               ? "its delay has passed"
		               : nullptr;
	case CHECK_NOTIFY:
	case CHECK_FD:
		return instance->record->announced ? "it says so" : nullptr;
	case CHECK_ACCEPT:
	case CHECK_TCP:
	case CHECK_HTTP:
	case CHECK_EXEC:
		break;
	}
	if (instance->record->announced) {
		return ready->kind == CHECK_ACCEPT ? "it took a test connection"
		                                   : "its probe passed";
	}
	if (!exited) {
		probe_advance(instance, ready);
	}
	return nullptr;
}

static usec_t start_limit(const struct instance *instance) {
	usec_t limit = instance->config->shared->ready_timeout_us;
	if (limit == USEC_UNSET) {
		limit = instance == slot_other(instance->slot) ? UPGRADE_READY_TIMEOUT_US
		                                               : USEC_NEVER;
	}
	return usec_min(limit, instance->config->shared->timeout_us);
}

static bool start_overdue(struct instance *instance) {
	usec_t limit = start_limit(instance);
	if (limit == USEC_NEVER ||
	    !slot_due(instance->slot, instance->record->started_us + limit) ||
	    !slot_due(instance->slot, instance->record->deadline_us) ||
	    !slot_due(instance->slot, instance->patient_until_us)) {
		return false;
	}
	const struct service_config *config = instance->config;
	const char *seen = instance->failure;
	text_format(&instance->failure, "was not %s within %s%s%s%s%s",
	            config->completes ? "done" : "ready", format_duration(limit).text,
	            seen != nullptr ? ": " : "", seen != nullptr ? seen : "",
	            instance->hinted ? "; " : "", instance->hinted ? instance->status : "");
	return true;
}

static void become_ready(struct instance *instance, const char *sign) {
	instance_enter(instance, PHASE_READY);
	instance_edit(instance)->was_ready = true;
	instance_edit(instance)->ready_us = slot_core(instance->slot)->now_us;
	text_replace(&instance->failure, nullptr);
	core_start_hint(instance, nullptr);
	report(instance->slot, instance, WEIGHT_ROUTINE, "%s", sign);
	if (instance->record->candidate) {
		upgrade_ready(instance);
	}
}

/*
 * With no sibling ready, clients queue at its listener, and it may take them just before it counts
 * as ready. Only a ready instance is drained.
 */
bool starting_may_be_serving(struct instance *instance) {
	return in_phase(instance, PHASE_STARTING) && instance == slot_current(instance->slot) &&
	       instance->config->listen_count > 0 && !instance->relayed &&
	       (instance->config->handoff == HANDOFF_SOCKET ||
	        instance->config->handoff == HANDOFF_AUTO) &&
	       !slot_due(instance->slot, instance->record->started_us + STABLE_RUN_US);
}

bool starting_advance(struct instance *instance) {
	struct error error;
	if (instance_act(instance) && !instance_exited(instance) &&
	    host_launch(instance, &error) < 0) {
		core_launch_failed(instance, RESULT_FAILED, error.text);
	}
	const char *sign = sign_of_readiness(instance);
	if (sign != nullptr) {
		become_ready(instance, sign);
	} else if (instance_exited(instance)) {
		stop_begin(instance, STOP_EXITED, USEC_UNSET);
	} else if (start_overdue(instance)) {
		stop_begin(instance, STOP_UNHEALTHY, USEC_UNSET);
	} else {
		return false;
	}
	return true;
}
