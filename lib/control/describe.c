#include "control/describe.h"

#include <string.h>

#include "base/units.h"
#include "config/release.h"
#include "os/clock.h"

void describe_text(struct buf *text, const char *words) {
	size_t start = text->length;
	buf_add_text(text, words);
	if (text->length > start) {
		text_flatten(text->data + start);
	}
}

void describe_state(struct buf *text, enum state state, bool color) {
	static const char *const colors[STATE_COUNT] = {
		[STATE_STOPPED] = "\033[2m",   [STATE_WAITING] = "\033[36m",
		[STATE_STARTING] = "\033[36m", [STATE_READY] = "\033[32m",
		[STATE_DRAINING] = "\033[33m", [STATE_STOPPING] = "\033[33m",
		[STATE_BACKOFF] = "\033[31m",  [STATE_DONE] = "\033[32m",
		[STATE_FAILED] = "\033[1;31m", [STATE_SCHEDULED] = "\033[36m",
	};
	if (color) {
		buf_add_text(text, colors[state]);
	}
	buf_add_text(text, state_name(state));
	if (color) {
		buf_add_text(text, "\033[0m");
	}
}

static bool at_fault(const struct slot *slot, const struct instance *instance) {
	return instance == nullptr && (slot->record->outcome == OUTCOME_BACKOFF ||
	                               slot->record->outcome == OUTCOME_FAILED);
}

const struct service_config *release_of(const struct slot *slot, const struct instance *instance) {
	return instance != nullptr ? instance->config : slot->config;
}

usec_t soak_left(const struct instance *instance, usec_t now_us) {
	usec_t end_us = instance != nullptr ? instance_soak_end(instance) : 0;
	return end_us > now_us ? end_us - now_us : 0;
}

void describe_share(struct buf *text, unsigned share) {
	buf_add_seconds(text, (usec_t)share * USEC_PER_SEC / 100);
}

usec_t next_run_of(const struct slot *slot) {
	return slot->record->scheduled ? slot->record->due_us : 0;
}

const char *failure_of(const struct slot *slot, const struct instance *instance) {
	if (instance != nullptr) {
		return instance->failure;
	}
	return at_fault(slot, instance) ? slot->failure : nullptr;
}

usec_t time_left(const struct slot *slot, const struct instance *instance, usec_t now_us) {
	usec_t until_us;
	if (instance != nullptr && instance_step(instance) > 0) {
		until_us = instance->record->deadline_us;
		if (until_us - instance->record->stop_began_us > GRACE_LONGEST_US / 2) {
			return USEC_UNSET;
		}
	} else if (instance == nullptr && slot_state(slot) == STATE_BACKOFF) {
		until_us = slot->record->retry_at_us;
	} else {
		return USEC_UNSET;
	}
	return until_us > now_us ? until_us - now_us : 0;
}

/* Starts the next part of a detail that began at `start`. */
static struct buf *part(struct buf *text, size_t start) {
	if (text->length > start) {
		buf_add_text(text, ", ");
	}
	return text;
}

static void describe_stop(struct buf *text, const struct instance *instance, usec_t left_us) {
	static const char *const doings[PHASE_COUNT] = {
		[PHASE_DELAY] = "drain delay",
		[PHASE_DRAIN] = "drain",
		[PHASE_HOOK] = "hook",
		[PHASE_SIGNAL] = "signal",
		[PHASE_SWEEP] = "leftover processes",
		[PHASE_KILL] = "SIGKILL",
	};
	buf_printf(text, "step %d (%s)", instance_step(instance), doings[instance->record->phase]);
	if (instance->counted) {
		buf_printf(text, ", %u connection%s", instance->connections,
		           instance->connections == 1 ? "" : "s");
	}
	if (instance->record->phase != PHASE_KILL && left_us != USEC_UNSET) {
		buf_printf(text, ", %s left", format_elapsed(left_us).text);
	}
}

static void describe_release(struct buf *text, size_t start, const struct instance *instance,
                             usec_t now_us) {
	const char *name = release_name(instance->config);
	if (name != nullptr) {
		buf_add_text(part(text, start), "release ");
		describe_text(text, name);
	}
	if (instance_share(instance) > 0) {
		buf_add_text(part(text, start), "canary ");
		describe_share(text, instance_share(instance));
		buf_add_char(text, '%');
	} else if (soak_left(instance, now_us) > 0) {
		buf_printf(part(text, start), "soaking, %s left",
		           format_elapsed(soak_left(instance, now_us)).text);
	} else if (instance_standing_by(instance)) {
		buf_add_text(part(text, start), "standing by");
	}
	struct traffic traffic;
	if (host_traffic(instance, &traffic) && traffic.requests > 0) {
		buf_add_number(part(text, start), (int64_t)traffic.requests);
		buf_add_text(text, traffic.requests == 1 ? " request, " : " requests, ");
		buf_add_number(text, (int64_t)traffic.errors);
		buf_add_text(text, " 5xx");
	}
}

static void describe_job(struct buf *text, size_t start, const struct slot *slot) {
	usec_t wall_us = clock_wall_ms() * USEC_PER_MS;
	if (next_run_of(slot) != 0) {
		buf_printf(part(text, start), "next run in %s",
		           format_elapsed(next_run_of(slot) - wall_us).text);
	}
	if (slot->record->outcome == OUTCOME_FAILED) {
		buf_add_text(part(text, start), "last run failed");
	} else if (slot->record->succeeded_us != 0) {
		buf_printf(part(text, start), "succeeded %s ago",
		           format_elapsed(wall_us - slot->record->succeeded_us).text);
	}
}

static void describe_failures(struct buf *text, size_t start, const struct slot *slot,
                              const struct instance *instance, usec_t now_us) {
	const char *failure = failure_of(slot, instance);
	struct exit_status exit = slot->record->last_exit;
	if (failure != nullptr) {
		describe_text(part(text, start), failure);
	} else if (at_fault(slot, instance) && exit.kind != EXIT_KIND_NONE) {
		/* Saved state keeps the status, but not the words. */
		buf_add_text(part(text, start), exit_describe(exit).text);
	} else if (instance == nullptr && exit.overdue) {
		buf_add_text(part(text, start), "killed at the deadline");
	}
	bool own = instance == nullptr || instance == slot->instances[slot->record->current];
	unsigned count = own ? slot_recent_failures(slot, now_us) : 0;
	if (instance != nullptr && count > 0) {
		buf_printf(part(text, start), "%u recent failure%s (%s%s)", count,
		           count == 1 ? "" : "s", count == 1 ? "" : "the last ",
		           exit_describe(exit).text);
	} else if (count > 1 && at_fault(slot, instance)) {
		buf_printf(part(text, start), "%u recent failures", count);
	}
}

void describe_detail(struct buf *text, const struct slot *slot, const struct instance *instance,
                     usec_t now_us) {
	size_t start = text->length;
	if (instance != nullptr) {
		describe_release(text, start, instance, now_us);
	} else if (slot->service->config->shared->schedule != nullptr) {
		describe_job(text, start, slot);
	}
	usec_t left_us = time_left(slot, instance, now_us);
	bool stopping = instance != nullptr && instance_step(instance) > 0;
	const struct service *blocker = stopping ? nullptr : slot_blocker(slot);
	if (stopping) {
		describe_stop(part(text, start), instance, left_us);
	} else if (blocker != nullptr) {
		buf_add_text(part(text, start), slot->record->stop_reason != STOP_NONE
		                                        ? "stops after "
		                                : slot->record->upgrade_queued ? "upgrades after "
		                                                               : "starts after ");
		buf_add_text(text, blocker->config->name);
	} else if (left_us != USEC_UNSET) {
		buf_printf(part(text, start), "next try in %s", format_elapsed(left_us).text);
	}
	describe_failures(text, start, slot, instance, now_us);
	if (instance != nullptr && instance->status != nullptr && instance->status[0] != '\0') {
		describe_text(part(text, start), instance->status);
	}
}

void describe_identity(struct buf *json, const struct slot *slot, const struct instance *instance,
                       enum state state) {
	const char *name = slot->service->config->name;
	buf_add_text(json, "\"name\": ");
	buf_add_json(json, name, strlen(name));
	buf_add_text(json, ", \"instance\": ");
	buf_add_number(json, slot->record->index);
	buf_add_text(json, ", \"generation\": ");
	buf_add_number(json, instance != nullptr ? instance->record->generation
	                                         : slot->record->generation);
	buf_add_text(json, ", \"state\": \"");
	buf_add_text(json, state_name(state));
	buf_add_text(json, "\", \"pid\": ");
	if (instance != nullptr && instance->pid > 0) {
		buf_add_number(json, instance->pid);
	} else {
		buf_add_text(json, "null");
	}
}
