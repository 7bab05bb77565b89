#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "core/internal.h"

const char *state_name(enum state state) {
	static const char *const names[STATE_COUNT] = {
		[STATE_STOPPED] = "stopped",   [STATE_WAITING] = "waiting",
		[STATE_STARTING] = "starting", [STATE_READY] = "ready",
		[STATE_DRAINING] = "draining", [STATE_STOPPING] = "stopping",
		[STATE_BACKOFF] = "backoff",   [STATE_DONE] = "done",
		[STATE_FAILED] = "failed",     [STATE_SCHEDULED] = "scheduled",
	};
	return names[state];
}

const char *stop_reason_name(enum stop_reason reason) {
	static const char *const names[STOP_REASON_COUNT] = {
		[STOP_NONE] = "none",           [STOP_EXITED] = "exit",
		[STOP_UNHEALTHY] = "unhealthy", [STOP_UPGRADE] = "upgrade",
		[STOP_RESTART] = "restart",     [STOP_TERMINATE] = "terminate",
		[STOP_SHUTDOWN] = "shutdown",
	};
	return names[reason];
}

const char *failure_name(enum failure failure) {
	static const char *const names[FAILURE_COUNT] = {
		[FAILURE_NONE] = "none",       [FAILURE_CRASH] = "crash",
		[FAILURE_HEALTH] = "health",   [FAILURE_START] = "start",
		[FAILURE_TIMEOUT] = "timeout", [FAILURE_DEADLINE] = "deadline",
		[FAILURE_REVERT] = "revert",
	};
	return names[failure];
}

struct label slot_label(const struct slot *slot) {
	const struct service_config *config = slot->service->config;
	struct label label;
	char *end = stpcpy(label.text, config->name);
	if (config->instances > 1 || slot->record->index > 0) {
		snprintf(end, sizeof(label.text) - SERVICE_NAME_MAX, ":%u", slot->record->index);
	}
	return label;
}

struct exit_text exit_describe(struct exit_status exit) {
	struct exit_text words = {"ended with an unknown status"};
	if (exit.kind == EXIT_KIND_CODE) {
		snprintf(words.text, sizeof(words.text), "exited with status %u", exit.value);
	} else if (exit.kind == EXIT_KIND_SIGNAL) {
		struct short_text name = format_signal(exit.value);
		bool numbered = name.text[0] >= '0' && name.text[0] <= '9';
		snprintf(words.text, sizeof(words.text), "was ended by %s%.16s",
		         numbered ? "signal " : "SIG", name.text);
	}
	return words;
}

static int compare_name(const void *name, const void *service) {
	return strcmp(name, (*(struct service *const *)service)->config->name);
}

struct service *core_find(const struct core *core, const char *name) {
	size_t count = core->config->service_count;
	ptrdiff_t at = count > 0 ? config_find(core->config, name) : -1;
	if (at >= 0) {
		return core->services[at];
	}
	struct service **removed =
		bsearch(name, core->services + count, core->service_count - count,
	                sizeof(struct service *), compare_name);
	return removed != nullptr && (*removed)->tally[FACT_ALIVE] > 0 ? *removed : nullptr;
}

const struct service_stats *service_stats(const struct service *service) {
	static const struct service_stats none;
	return service->stats != nullptr ? service->stats : &none;
}

bool slot_visible(const struct slot *slot) {
	return !slot->record->retired || slot_alive(slot);
}

enum state instance_state(const struct instance *instance) {
	switch (instance->record->phase) {
	case PHASE_NONE:
		return STATE_STOPPED;
	case PHASE_STARTING:
		return STATE_STARTING;
	case PHASE_READY:
		return STATE_READY;
	case PHASE_DELAY:
	case PHASE_DRAIN:
		break;
	default:
		return STATE_STOPPING;
	}
	const struct service_config *config = instance->config;
	bool drains = config->listen_count > 0 || config->drain_signal != 0 ||
	              config->shared->drain_delay_us > 0;
	return drains ? STATE_DRAINING : STATE_STOPPING;
}

enum state slot_state(const struct slot *slot) {
	const struct instance *instance =
		slot_current(slot) != nullptr ? slot_current(slot) : slot_other(slot);
	if (instance != nullptr) {
		return instance_state(instance);
	}
	if (slot_wanted(slot)) {
		return slot->record->outcome == OUTCOME_BACKOFF ? STATE_BACKOFF : STATE_WAITING;
	}
	return slot->record->scheduled                   ? STATE_SCHEDULED
	       : slot->record->outcome == OUTCOME_DONE   ? STATE_DONE
	       : slot->record->outcome == OUTCOME_FAILED ? STATE_FAILED
	                                                 : STATE_STOPPED;
}

unsigned slot_recent_failures(const struct slot *slot, usec_t now_us) {
	const struct instance *current = slot_current(slot);
	bool recovered = in_phase(current, PHASE_READY) &&
	                 now_us - current->record->started_us >= LONG_RUN_US;
	return recovered ? 0 : slot->record->failures;
}

struct instance *slot_candidate(const struct slot *slot) {
	for (unsigned position = 0; position < 2; position++) {
		if (slot->instances[position] != nullptr &&
		    slot->record->instances[position].candidate) {
			return slot->instances[position];
		}
	}
	return nullptr;
}

static bool soaking(const struct instance *instance) {
	return in_phase(instance, PHASE_READY) && instance->record->candidate;
}

bool instance_standing_by(const struct instance *instance) {
	const struct slot *slot = instance->slot;
	return instance == slot_current(slot) && in_phase(instance, PHASE_READY) &&
	       soaking(slot_other(slot)) && slot->record->share == 0;
}

usec_t instance_soak_end(const struct instance *instance) {
	return soaking(instance)
	               ? instance->record->ready_us + instance->slot->record->soak_ms * USEC_PER_MS
	               : 0;
}

unsigned instance_share(const struct instance *instance) {
	return soaking(instance) ? instance->slot->record->share : 0;
}

int instance_step(const struct instance *instance) {
	static const int steps[PHASE_COUNT] = {
		[PHASE_DELAY] = 1,  [PHASE_DRAIN] = 2, [PHASE_HOOK] = 3,
		[PHASE_SIGNAL] = 4, [PHASE_SWEEP] = 4, [PHASE_KILL] = 5,
	};
	return steps[instance->record->phase];
}

const struct service *slot_blocker(const struct slot *slot) {
	const struct instance *current = slot_current(slot);
	bool running = instance_running(current);
	if (slot->record->stop_reason != STOP_NONE) {
		return running ? service_influencer(slot->service, INFLUENCE_DELAYS_STOP) : nullptr;
	}
	if (slot_has(slot, FACT_QUEUED) &&
	    (slot_alive(slot) || !slot_wanted(slot) || slot->config->completes)) {
		return service_influencer(slot->service, slot_reverting(slot)
		                                                 ? INFLUENCE_DELAYS_REVERT
		                                                 : INFLUENCE_DELAYS_UPGRADE);
	}
	bool launching = slot_other(slot) == nullptr &&
	                 (current == nullptr ? slot_wanted(slot)
	                                     : slot->record->upgrade == UPGRADE_STARTING &&
	                                               in_phase(current, PHASE_READY));
	return launching ? service_influencer(slot->service, INFLUENCE_DELAYS_START) : nullptr;
}

bool service_ready(const struct service *service) {
	const uint16_t *tally = service->tally;
	/* While the only instance is being replaced, clients wait in its listener's queue. */
	bool queueing = false;
	for (size_t i = 0; tally[FACT_UPGRADING] > 0 && i < service->slot_count; i++) {
		const struct slot *slot = service->slots[i];
		queueing |= slot_has(slot, FACT_UPGRADING) && slot->was_up &&
		            service->config->listen_count > 0;
	}
	return !service->core->record.shutting_down && (tally[FACT_UP] > 0 || queueing);
}

static bool ever_asked_for(const struct service *service) {
	bool asked = service->config->autostart;
	for (size_t i = 0; !asked && i < service->slot_count; i++) {
		asked = !slot_stopped(service->slots[i]) || slot_alive(service->slots[i]);
	}
	return asked;
}

bool core_all_ready(const struct core *core) {
	for (size_t i = 0; i < core->config->service_count; i++) {
		/* A oneshot matters only to what waits for it, and that is not ready either. */
		const struct service *service = core->services[i];
		if (!service->config->completes && !service_ready(service) &&
		    ever_asked_for(service)) {
			return false;
		}
	}
	return !core->record.shutting_down;
}
