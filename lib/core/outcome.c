/* What follows when an instance's last process has gone: rest, another try, or giving up. */
#include <stdio.h>

#include "base/units.h"
#include "core/internal.h"

/* So that a launch that fails at once cannot keep the loop to itself. */
constexpr usec_t RETRY_DELAY_SHORTEST_US = USEC_PER_MS;

const usec_t stop_buckets_us[STOP_BUCKET_COUNT] = {
	10 * USEC_PER_MS, 100 * USEC_PER_MS, 500 * USEC_PER_MS, USEC_PER_SEC,
	5 * USEC_PER_SEC, 10 * USEC_PER_SEC, 30 * USEC_PER_SEC, 120 * USEC_PER_SEC,
};

/* An instance that has just left its slot. */
struct ending {
	struct instance *instance;
	struct instance_record record;
	struct error why;
	bool succeeded;
};

static void count_stop(struct service_stats *stats, usec_t took) {
	size_t bucket = 0;
	while (bucket < STOP_BUCKET_COUNT && took > stop_buckets_us[bucket]) {
		bucket++;
	}
	if (bucket < STOP_BUCKET_COUNT) {
		stats->stops_within[bucket]++;
	}
	stats->stops++;
	stats->stop_total_us += took;
}

static bool succeeded(const struct instance *instance) {
	struct exit_status exit = instance->record->exit;
	return instance->record->reason == STOP_EXITED && exit.kind == EXIT_KIND_CODE &&
	       !instance->launch_failed &&
	       (instance->config->success_codes[exit.value / 64] >> exit.value % 64 & 1);
}

static void explain(struct ending *ending) {
	const struct instance *instance = ending->instance;
	const struct instance_record *record = &ending->record;
	bool own_words = record->reason == STOP_UNHEALTHY || instance->launch_failed;
	if (instance->abandoned) {
		error_set(&ending->why, 0, "has a process that SIGKILL did not remove within %s",
		          format_duration(ABANDON_AFTER_US).text);
	} else if (own_words && instance->failure != nullptr) {
		error_set(&ending->why, 0, "%s", instance->failure);
	} else {
		bool early = record->reason == STOP_EXITED && !record->was_ready &&
		             instance->config->type != TYPE_ONESHOT;
		error_set(&ending->why, 0, "%s%s", exit_describe(record->exit).text,
		          early ? " before it was ready" : "");
	}
}

void slot_come_to_rest(struct slot *slot, enum state state) {
	slot->record.rest = (uint8_t)state;
	slot->record.retry_at_us = 0;
}

static usec_t retry_delay(const struct service_config *config, uint32_t failures) {
	usec_t delay = config->restart_delay_us;
	for (uint32_t i = 1; i < failures && delay > 0 && delay < config->restart_max_delay_us;
	     i++) {
		delay *= 2;
	}
	delay = usec_min(delay, config->restart_max_delay_us);
	return delay > RETRY_DELAY_SHORTEST_US ? delay : RETRY_DELAY_SHORTEST_US;
}

static bool restart_wanted(const struct ending *ending, const struct service_config *config) {
	/* Its work may have been done, and doing it twice may harm. */
	if (config->type == TYPE_ONESHOT && ending->record.exit.kind == EXIT_KIND_UNKNOWN) {
		return false;
	}
	return config->restart == RESTART_ALWAYS ||
	       (config->restart == RESTART_ON_FAILURE && !ending->succeeded);
}

static void after_unasked_end(struct slot *slot, const struct ending *ending) {
	struct slot_record *record = &slot->record;
	const struct service_config *config = slot->config;
	bool oneshot = config->type == TYPE_ONESHOT;
	bool stable = (oneshot ? ending->succeeded : ending->record.was_ready) &&
	              ending->record.stop_began_us - ending->record.started_us >= STABLE_RUN_US;
	record->failures = stable ? 0 : record->failures + 1;
	bool exhausted = config->restart_limit > 0 && record->failures >= config->restart_limit;
	enum weight weight = ending->succeeded ? WEIGHT_ROUTINE : WEIGHT_TROUBLE;
	const char *why = ending->why.text;
	/* Whatever its restart setting, a failed upgrade goes back to the settings that worked. */
	if (ending->record.candidate && ending->record.fingerprint != config->fingerprint &&
	    !oneshot) {
		report(slot, nullptr, WEIGHT_TROUBLE, "%s; going back to its previous settings",
		       why);
		record->retry_at_us = slot_core(slot)->now_us;
	} else if (!restart_wanted(ending, config)) {
		enum state good = oneshot ? STATE_DONE : STATE_STOPPED;
		slot_come_to_rest(slot, ending->succeeded ? good : STATE_FAILED);
		report(slot, nullptr, weight, "%s", why);
	} else if (exhausted) {
		slot_come_to_rest(slot, STATE_FAILED);
		report(slot, nullptr, WEIGHT_TROUBLE, "%s; giving up after %u failure%s in a row",
		       why, record->failures, record->failures == 1 ? "" : "s");
	} else if (stable) {
		record->retry_at_us = slot_core(slot)->now_us;
		report(slot, nullptr, weight, "%s; restarting", why);
	} else {
		usec_t delay = retry_delay(config, record->failures);
		record->rest = STATE_BACKOFF;
		record->retry_at_us = slot_core(slot)->now_us + delay;
		report(slot, nullptr, weight, "%s; trying again in %s", why,
		       format_duration(delay).text);
	}
	if (!ending->succeeded || record->rest == STATE_FAILED) {
		text_replace(&slot->failure, why);
	}
}

static void after_stop(struct slot *slot, const struct ending *ending) {
	usec_t took = slot_core(slot)->now_us - ending->record.stop_began_us;
	count_stop(&slot->service->stats, took);
	struct error reason;
	const char *which = ending->record.candidate ? "the new one "
	                    : slot_alive(slot)       ? "the old one "
	                                             : "";
	if (ending->record.reason == STOP_EXITED) {
		error_set(&reason, 0, "%s%s", which, ending->why.text);
	} else {
		error_set(&reason, 0, "%s%s, %s into its stop", which, ending->why.text,
		          format_elapsed(took).text);
	}
	/* The slot may already have a successor, so the state is this instance's own. */
	struct instance gone = *ending->instance;
	gone.record = &(struct instance_record){.generation = ending->record.generation};
	host_event(&(struct event){slot, &gone, STATE_STOPPED, WEIGHT_ROUTINE, reason.text});
}

static void abandon(struct slot *slot, const struct ending *ending) {
	watches_fail(slot, AWAITS_STOP, nullptr, ending->why.text);
	watches_fail(slot, AWAITS_START, nullptr, ending->why.text);
	watches_fail(slot, AWAITS_UPGRADE_BEGIN, nullptr, ending->why.text);
	if (!slot_alive(slot)) {
		/* Starting another might make it run twice. */
		upgrade_abandon(slot);
		slot_come_to_rest(slot, STATE_FAILED);
		text_replace(&slot->failure, ending->why.text);
	}
	report(slot, nullptr, WEIGHT_TROUBLE, "%s", ending->why.text);
}

static void conclude(struct slot *slot, struct ending *ending) {
	struct instance *instance = ending->instance;
	bool unasked = ending->record.reason <= STOP_UNHEALTHY;
	bool work_done = ending->succeeded && instance->config->type == TYPE_ONESHOT;
	bool candidate = ending->record.candidate;
	if (candidate && work_done) {
		upgrade_proven(instance);
	} else if (candidate || (instance->abandoned && slot->record.upgrade != UPGRADE_NONE)) {
		upgrade_fail(slot, candidate ? instance : nullptr, ending->why.text);
	}
	/* An order, an upgrade or a successor already says what comes next. */
	bool decided = slot->record.stop_reason != STOP_NONE || !slot_wanted(slot) ||
	               slot->record.upgrade == UPGRADE_STARTING || slot_current(slot) != nullptr;
	if (instance->abandoned) {
		abandon(slot, ending);
	} else if (!unasked || decided) {
		after_stop(slot, ending);
		if (work_done && slot->record.rest == STATE_STOPPED) {
			slot_come_to_rest(slot, STATE_DONE);
		}
	} else {
		if (work_done) {
			watches_pass(slot, AWAITS_START, AWAITS_NOTHING);
		} else {
			watches_fail(slot, AWAITS_START, instance, ending->why.text);
		}
		after_unasked_end(slot, ending);
	}
}

void instance_end(struct instance *instance) {
	struct slot *slot = instance->slot;
	struct core *core = slot_core(slot);
	struct instance_record *record = instance->record;
	if (record->exit.kind == EXIT_KIND_NONE) {
		record->exit.kind = EXIT_KIND_UNKNOWN;
	}
	struct ending ending = {instance, *record, .succeeded = succeeded(instance)};
	explain(&ending);
	slot->instances[record - slot->record.instances] = nullptr;
	slot->record.last_exit = record->exit;
	*record = (struct instance_record){.listen_state = record->listen_state};
	if (ending.record.exit.killed) {
		watches_note_kill(slot);
		if (core->record.shutting_down && !core->record.killed) {
			core->record.killed = true;
			host_save_core(core);
		}
	}
	conclude(slot, &ending);
	shutdown_for_essential(slot);
	/* Saved first, or a crash would leave an instance on record whose processes are not. */
	slot_commit(slot);
	host_release(instance);
	instance_free(instance);
}
