#include "control/status_json.h"

#include <string.h>

#include "base/units.h"
#include "config/release.h"
#include "control/describe.h"
#include "control/usage.h"

static void add_member(struct buf *json, const char *opening, const char *value) {
	if (value != nullptr) {
		buf_add_text(json, opening);
		buf_add_json(json, value, strlen(value));
	}
}

static void add_exit(struct buf *json, struct exit_status exit) {
	if (exit.kind == EXIT_KIND_NONE) {
		buf_add_text(json, "null");
		return;
	}
	buf_add_text(json, "{\"code\": ");
	if (exit.kind == EXIT_KIND_CODE) {
		buf_add_number(json, exit.value);
	} else {
		buf_add_text(json, "null");
	}
	if (exit.kind == EXIT_KIND_SIGNAL) {
		add_member(json, ", \"signal\": ", format_signal(exit.value).text);
	} else {
		buf_add_text(json, ", \"signal\": null");
	}
	buf_add_text(json, exit.killed ? ", \"killed\": true}" : ", \"killed\": false}");
}

/* These members appear only where they apply. */
static void add_detail(struct buf *json, const struct slot *slot, const struct instance *instance,
                       usec_t now_us) {
	const struct service *blocker = slot_blocker(slot);
	add_member(json, ", \"status\": ", instance != nullptr ? instance->status : nullptr);
	add_member(json, ", \"reason\": ", failure_of(slot, instance));
	add_member(json,
	           ", \"waiting_for\": ", blocker != nullptr ? blocker->config->name : nullptr);
	if (instance != nullptr && instance_step(instance) > 0) {
		buf_add_text(json, ", \"step\": ");
		buf_add_number(json, instance_step(instance));
		buf_add_text(json, ", \"connections\": ");
		if (instance->counted) {
			buf_add_number(json, instance->connections);
		} else {
			buf_add_text(json, "null");
		}
	}
	usec_t left_us = time_left(slot, instance, now_us);
	if (left_us != USEC_UNSET) {
		buf_add_text(json, ", \"time_left\": ");
		buf_add_seconds(json, left_us);
	}
}

static void add_count(struct buf *json, const char *opening, uint64_t count) {
	buf_add_text(json, opening);
	buf_add_number(json, (int64_t)count);
}

static void add_time(struct buf *json, const char *opening, usec_t wall_us) {
	buf_add_text(json, opening);
	buf_add_text(json, wall_us != 0 ? "\"" : "null");
	if (wall_us != 0) {
		buf_add_time(json, wall_us / USEC_PER_MS);
		buf_add_char(json, '"');
	}
}

static void add_serving(struct buf *json, const struct instance *instance, usec_t now_us) {
	if (instance->config->listen_count > 0) {
		add_member(json, ", \"handoff\": ", host_handoff(instance));
	}
	struct traffic traffic;
	if (host_traffic(instance, &traffic)) {
		add_count(json, ", \"requests\": ", traffic.requests);
		add_count(json, ", \"errors\": ", traffic.errors);
	}
	if (instance_share(instance) > 0) {
		buf_add_text(json, ", \"canary\": ");
		describe_share(json, instance_share(instance));
	} else if (soak_left(instance, now_us) > 0) {
		buf_add_text(json, ", \"soak_left\": ");
		buf_add_seconds(json, soak_left(instance, now_us));
	} else if (instance_standing_by(instance)) {
		buf_add_text(json, ", \"standby\": true");
	}
}

static void add_job(struct buf *json, const struct slot *slot) {
	enum outcome outcome = slot->record->outcome;
	buf_add_text(json, ", \"last_result\": ");
	buf_add_text(json, outcome == OUTCOME_DONE     ? "\"done\""
	                   : outcome == OUTCOME_FAILED ? "\"failed\""
	                                               : "null");
	add_time(json, ", \"last_success\": ", slot->record->succeeded_us);
	add_time(json, ", \"next_run\": ", next_run_of(slot));
}

static void add_usage(struct buf *json, const struct instance *instance) {
	struct usage usage;
	if (instance == nullptr || !host_usage(instance, &usage)) {
		buf_add_text(json, ", \"memory\": null, \"cpu\": null, \"processes\": 0");
		return;
	}
	add_count(json, ", \"memory\": ", usage.memory_bytes);
	buf_add_text(json, ", \"cpu\": ");
	buf_add_seconds(json, usage.cpu_us);
	add_count(json, ", \"processes\": ", usage.processes);
}

void status_add_json(struct buf *json, const struct slot *slot, const struct instance *instance,
                     usec_t now_us, bool usage) {
	buf_add_char(json, '{');
	describe_identity(json, slot, instance, row_state(slot, instance));
	buf_add_text(json, ", \"uptime\": ");
	if (instance != nullptr) {
		buf_add_seconds(json, uptime_of(instance, now_us));
	} else {
		buf_add_text(json, "null");
	}
	add_count(json, ", \"restarts\": ", slot->record->restarts);
	buf_add_text(json, ", \"last_exit\": ");
	add_exit(json, slot->record->last_exit);
	const struct service_config *release = release_of(slot, instance);
	if (release_name(release) != nullptr) {
		add_member(json, ", \"release\": ", release_name(release));
	} else {
		buf_add_text(json, ", \"release\": null");
	}
	add_member(json, ", \"release_folder\": ", release_folder(release));
	if (slot_recent_failures(slot, now_us) > 0) {
		add_count(json, ", \"recent_failures\": ", slot_recent_failures(slot, now_us));
	}
	add_detail(json, slot, instance, now_us);
	if (instance != nullptr) {
		add_serving(json, instance, now_us);
	}
	if (slot->service->config->shared->schedule != nullptr) {
		add_job(json, slot);
	}
	if (usage) {
		add_usage(json, instance);
	}
	buf_add_char(json, '}');
}
