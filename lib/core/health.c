/* Probes, and watching the health of an instance that is ready. */
#include "base/units.h"
#include "core/internal.h"

constexpr usec_t PROBE_PAUSE_FIRST_US = 5 * USEC_PER_MS;
constexpr usec_t PROBE_PAUSE_LONGEST_US = 200 * USEC_PER_MS;
/* A probe that runs a program costs more, so it is tried less often. */
constexpr int EXEC_PAUSE_FACTOR = 4;
/* A soak is shorter than the usual health_interval. */
constexpr usec_t SOAK_PROBE_PAUSE_US = USEC_PER_SEC;

static usec_t next_probe(const struct instance *instance) {
	const struct service_config *config = instance->config;
	usec_t last = instance->probe_us;
	if (in_phase(instance, PHASE_STARTING)) {
		usec_t pause = usec_min(PROBE_PAUSE_FIRST_US * instance->probe_failures,
		                        PROBE_PAUSE_LONGEST_US);
		return last +
		       (config->ready.kind == CHECK_EXEC ? pause * EXEC_PAUSE_FACTOR : pause);
	}
	usec_t soak_end = instance_soak_end(instance);
	if (soak_end == 0 || healthy_since(instance, soak_end)) {
		return last + config->shared->health_interval_us;
	}
	usec_t next = last + usec_min(config->shared->health_interval_us, SOAK_PROBE_PAUSE_US);
	return last < soak_end ? usec_min(next, soak_end) : next;
}

static void probe_ended(struct instance *instance) {
	instance->probing = false;
	instance->probe_us = host_now(slot_core(instance->slot));
	slot_touch(instance->slot);
}

void core_probed(struct instance *instance, const char *why) {
	if (!instance->probing) {
		return;
	}
	probe_ended(instance);
	instance->probe_skipped = false;
	if (why == nullptr) {
		instance->probe_failures = 0;
		instance->healthy_us = in_phase(instance, PHASE_READY) ? instance->probe_us : 0;
		core_ready(instance);
	} else if (instance->probe_failures < UINT16_MAX) {
		instance->probe_failures++;
	}
	text_replace(&instance->failure, why);
}

void core_probe_skipped(struct instance *instance, const char *why) {
	/* During a start a failed probe only leads to the next, after a pause. */
	if (in_phase(instance, PHASE_STARTING)) {
		core_probed(instance, why);
	} else if (instance->probing) {
		probe_ended(instance);
		if (!instance->probe_skipped) {
			report(instance->slot, instance, WEIGHT_TROUBLE,
			       "its health could not be checked: %s", why);
		}
		instance->probe_skipped = true;
	}
}

void probe_advance(struct instance *instance, const struct check *check) {
	struct slot *slot = instance->slot;
	usec_t timeout = instance->config->shared->health_timeout_us;
	/* A test connection waits in the queue for as long as the start may take. */
	bool timed = check->kind != CHECK_ACCEPT;
	if (instance->probing && timed && slot_due(slot, instance->probe_us + timeout)) {
		struct error why;
		error_set(&why, 0, "no answer within %s", format_duration(timeout).text);
		host_cancel(instance);
		instance->probe_timed_out = true;
		core_probed(instance, why.text);
	} else if (!instance->probing && slot_due(slot, next_probe(instance))) {
		instance->probing = true;
		instance->probe_timed_out = false;
		instance->probe_us = slot_core(slot)->now_us;
		host_probe(instance, check);
		slot_touch(slot);
	}
}

bool healthy_since(const struct instance *instance, usec_t when) {
	return instance->config->shared->health.kind == CHECK_NONE ||
	       (instance->healthy_us != 0 && instance->healthy_us >= when);
}

/*
 * In a soak one failure is enough, unless the instance may still be warming up: its probes then
 * come sooner than its settings allow for.
 */
static bool failed_too_often(const struct instance *instance) {
	const struct service_config *config = instance->config;
	unsigned failures = instance->probe_failures;
	if (instance_soak_end(instance) == 0) {
		return failures >= config->shared->health_failures;
	}
	if (failures == 0 || instance->healthy_us != 0) {
		return failures > 0;
	}
	if (config->ready.kind != CHECK_STARTED && config->ready.kind != CHECK_DELAY) {
		return instance->probe_timed_out || failures >= config->shared->health_failures;
	}
	usec_t ready_for = slot_core(instance->slot)->now_us - instance->record->ready_us;
	return ready_for / config->shared->health_failures >= config->shared->health_interval_us;
}

static bool health_failed(struct instance *instance) {
	const struct service_config *config = instance->config;
	if (config->shared->health.kind == CHECK_NONE) {
		if (instance->probing) {
			host_cancel(instance); /* a reload has taken the check away */
			instance->probing = false;
		}
		instance->probe_us = instance->probe_failures = 0;
		return false;
	}
	if (instance->probe_us == 0) {
		instance->probe_us = slot_core(instance->slot)->now_us;
	}
	if (!failed_too_often(instance)) {
		probe_advance(instance, &config->shared->health);
	}
	if (!failed_too_often(instance)) {
		return false;
	}
	const char *seen = instance->failure != nullptr ? instance->failure : "no answer";
	if (instance->probe_failures == 1) {
		text_format(&instance->failure, "failed a health check: %s", seen);
	} else {
		text_format(&instance->failure, "failed %u health checks in a row: %s",
		            instance->probe_failures, seen);
	}
	return true;
}

static bool watchdog_failed(struct instance *instance) {
	usec_t period = instance->config->shared->watchdog_us;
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
		instance_condemn(instance);
	} else {
		return instance->record->candidate && soak_advance(instance);
	}
	return true;
}
