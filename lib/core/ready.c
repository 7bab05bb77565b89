/* From the launch until an instance is ready, and watching its health from then on. */
#include "base/units.h"
#include "core/internal.h"

constexpr usec_t PROBE_PAUSE_FIRST_US = 5 * USEC_PER_MS;
constexpr usec_t PROBE_PAUSE_LONGEST_US = 200 * USEC_PER_MS;
/* A probe that runs a program costs more, so it is tried less often. */
constexpr int EXEC_PAUSE_FACTOR = 4;

static void probe_begin(struct instance *instance, const struct check *check) {
	/* A test connection waits in the queue for as long as the start may take. */
	instance->probe_at_us =
		check->kind == CHECK_ACCEPT
			? USEC_NEVER
			: slot_core(instance->slot)->now_us + instance->config->health_timeout_us;
	instance->probing = true;
	host_probe(instance, check);
}

static void probe_advance(struct instance *instance, const struct check *check) {
	if (!slot_due(instance->slot, instance->probe_at_us)) {
		return;
	}
	if (instance->probing) {
		struct error why;
		error_set(&why, 0, "no answer within %s",
		          format_duration(instance->config->health_timeout_us).text);
		host_cancel(instance);
		core_probed(instance, why.text);
	} else {
		probe_begin(instance, check);
	}
	slot_due(instance->slot, instance->probe_at_us);
}

static usec_t pause_after(const struct instance *instance) {
	if (!in_phase(instance, PHASE_STARTING)) {
		return instance->config->health_interval_us;
	}
	usec_t pause =
		usec_min(PROBE_PAUSE_FIRST_US * instance->probe_failures, PROBE_PAUSE_LONGEST_US);
	return instance->config->ready.kind == CHECK_EXEC ? pause * EXEC_PAUSE_FACTOR : pause;
}

void core_probed(struct instance *instance, const char *why) {
	if (!instance->probing) {
		return;
	}
	instance->probing = false;
	if (why == nullptr) {
		instance->probe_failures = 0;
		core_ready(instance);
	} else if (instance->probe_failures < UINT16_MAX) {
		instance->probe_failures++;
	}
	text_replace(&instance->failure, why);
	instance->probe_at_us = host_now(slot_core(instance->slot)) + pause_after(instance);
	slot_touch(instance->slot);
}

/* What makes it ready now, or nullptr. */
static const char *sign_of_readiness(struct instance *instance) {
	const struct check *ready = &instance->config->ready;
	usec_t began = instance->record->started_us;
	bool trial = instance->record->candidate;
	bool exited = instance_exited(instance);
	if (!instance->started || (exited && trial)) {
		return nullptr;
	}
	switch (ready->kind) {
	case CHECK_NONE:
		return nullptr;
	case CHECK_STARTED:
		if (!trial) {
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
	usec_t limit = instance->config->ready_timeout_us;
	if (limit == USEC_UNSET) {
		return instance == slot_other(instance->slot) ? UPGRADE_READY_TIMEOUT_US
		                                              : USEC_NEVER;
	}
	return limit;
}

static bool start_overdue(struct instance *instance) {
	usec_t limit = start_limit(instance);
	if (limit == USEC_NEVER ||
	    !slot_due(instance->slot, instance->record->started_us + limit) ||
	    !slot_due(instance->slot, instance->extended_until_us)) {
		return false;
	}
	const struct service_config *config = instance->config;
	const char *seen = instance->failure;
	bool ignores_socket =
		config->listen_count > 0 && config->handoff == HANDOFF_SOCKET &&
		(config->ready.kind == CHECK_ACCEPT || config->ready.kind == CHECK_HTTP);
	text_format(&instance->failure, "was not %s within %s%s%s%s",
	            config->type == TYPE_ONESHOT ? "done" : "ready", format_duration(limit).text,
	            seen != nullptr ? ": " : "", seen != nullptr ? seen : "",
	            ignores_socket ? "; if it does not accept on the socket passed as fd 3, set "
	                             "handoff = http and have it listen on $PORT"
	                           : "");
	return true;
}

static void become_ready(struct instance *instance, const char *sign) {
	instance_enter(instance, PHASE_READY);
	instance->record->was_ready = true;
	text_replace(&instance->failure, nullptr);
	report(instance->slot, instance, WEIGHT_ROUTINE, "%s", sign);
	if (instance->record->candidate) {
		upgrade_proven(instance);
	}
}

/*
 * With no sibling ready, clients queue at its listener, and it may take them just before it counts
 * as ready. Only a ready instance is drained.
 */
bool starting_may_be_serving(struct instance *instance) {
	return in_phase(instance, PHASE_STARTING) && instance == slot_current(instance->slot) &&
	       instance->config->listen_count > 0 && instance->config->handoff == HANDOFF_SOCKET &&
	       !slot_due(instance->slot, instance->record->started_us + STABLE_RUN_US);
}

bool starting_advance(struct instance *instance) {
	struct slot *slot = instance->slot;
	if (instance == slot_other(slot) && !instance->record->candidate) {
		stop_begin(instance, STOP_UPGRADE, USEC_UNSET); /* its upgrade was called off */
		return true;
	}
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

static bool health_failed(struct instance *instance) {
	const struct service_config *config = instance->config;
	if (config->health.kind == CHECK_NONE) {
		return false;
	}
	if (instance->probe_at_us == 0) {
		instance->probe_at_us =
			slot_core(instance->slot)->now_us + config->health_interval_us;
	}
	if (instance->probe_failures < config->health_failures) {
		probe_advance(instance, &config->health);
	}
	if (instance->probe_failures < config->health_failures) {
		return false;
	}
	text_format(&instance->failure, "failed %u health check%s in a row: %s",
	            instance->probe_failures, instance->probe_failures == 1 ? "" : "s",
	            instance->failure != nullptr ? instance->failure : "no answer");
	return true;
}

static bool watchdog_failed(struct instance *instance) {
	usec_t period = instance->config->watchdog_us;
	if (period == 0) {
		return false;
	}
	if (instance->watchdog_at_us == 0) {
		instance->watchdog_at_us = slot_core(instance->slot)->now_us + period;
	}
	if (!slot_due(instance->slot, instance->watchdog_at_us)) {
		return false;
	}
	text_format(&instance->failure, "sent no WATCHDOG=1 for %s", format_duration(period).text);
	return true;
}

bool ready_advance(struct instance *instance) {
	if (instance_exited(instance)) {
		stop_begin(instance, STOP_EXITED, USEC_UNSET);
	} else if (health_failed(instance) || watchdog_failed(instance)) {
		stop_begin(instance, STOP_UNHEALTHY, USEC_UNSET);
	} else {
		return false;
	}
	return true;
}
