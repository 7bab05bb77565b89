#include "control/describe.h"

#include <string.h>

#include "base/units.h"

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
		[STATE_FAILED] = "\033[1;31m",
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
	return instance == nullptr &&
	       (slot_state(slot) == STATE_BACKOFF || slot_state(slot) == STATE_FAILED);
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
	} else if (instance == nullptr && slot_state(slot) == STATE_BACKOFF) {
		until_us = slot->record.retry_at_us;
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
	if (instance->record->phase != PHASE_KILL) {
		buf_printf(text, ", %s left", format_elapsed(left_us).text);
	}
}

void describe_detail(struct buf *text, const struct slot *slot, const struct instance *instance,
                     usec_t now_us) {
	size_t start = text->length;
	usec_t left_us = time_left(slot, instance, now_us);
	bool stopping = instance != nullptr && left_us != USEC_UNSET;
	const struct service *blocker = stopping ? nullptr : slot_blocker(slot);
	if (stopping) {
		describe_stop(text, instance, left_us);
	} else if (blocker != nullptr) {
		buf_add_text(text, slot->record.stop_reason != STOP_NONE ? "stops after "
		                   : slot->record.upgrade_queued         ? "upgrades after "
		                                                         : "starts after ");
		buf_add_text(text, blocker->config->name);
	} else if (left_us != USEC_UNSET) {
		buf_printf(text, "next try in %s", format_elapsed(left_us).text);
	}

	const char *failure = failure_of(slot, instance);
	if (failure != nullptr) {
		describe_text(part(text, start), failure);
	} else if (at_fault(slot, instance) && slot->record.last_exit.kind != EXIT_KIND_NONE) {
		/* Saved state keeps the status, but not the words. */
		buf_add_text(part(text, start), exit_describe(slot->record.last_exit).text);
	} else if (instance == nullptr && slot->record.last_exit.overdue) {
		buf_add_text(part(text, start), "killed at the deadline");
	}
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
	buf_add_number(json, slot->record.index);
	buf_add_text(json, ", \"generation\": ");
	buf_add_number(json, instance != nullptr ? instance->record->generation
	                                         : slot->record.generation);
	buf_add_text(json, ", \"state\": \"");
	buf_add_text(json, state_name(state));
	buf_add_text(json, "\", \"pid\": ");
	if (instance != nullptr && instance->pid > 0) {
		buf_add_number(json, instance->pid);
	} else {
		buf_add_text(json, "null");
	}
}
