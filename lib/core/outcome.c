/* What follows when an instance has failed or gone: nothing, another try, or giving up. */
#include "base/units.h"
#include "core/deploy.h"
#include "core/internal.h"

/* So that a launch that fails at once cannot keep the loop to itself. */
constexpr usec_t RETRY_DELAY_SHORTEST_US = USEC_PER_MS;
/* After so many failures in quick succession, a release is none to roll back to. */
constexpr uint32_t FAILING_AFTER = 3;

const usec_t stop_buckets_us[STOP_BUCKET_COUNT] = {
	10 * USEC_PER_MS, 100 * USEC_PER_MS, 500 * USEC_PER_MS, USEC_PER_SEC,
	5 * USEC_PER_SEC, 10 * USEC_PER_SEC, 30 * USEC_PER_SEC, 120 * USEC_PER_SEC,
};

/* An instance that has just left its slot, or been found unhealthy. */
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

static bool is_success_code(const struct service_config *config, struct exit_status exit) {
	unsigned code = exit.kind == EXIT_KIND_SIGNAL ? 128U + exit.value : exit.value;
	return (exit.kind == EXIT_KIND_CODE || exit.kind == EXIT_KIND_SIGNAL) && code < 256 &&
	       (config->shared->success_codes[code / 64] >> code % 64 & 1) != 0;
}

bool instance_succeeded(const struct instance *instance) {
	return instance->record->reason == STOP_EXITED && !instance->launch_failed &&
	       is_success_code(instance->config, instance->record->exit);
}

int slot_exit_code(const struct slot *slot) {
	struct exit_status exit = slot->record->last_exit;
	int code = exit.kind == EXIT_KIND_SIGNAL ? 128 + exit.value : exit.value;
	if (slot->record->outcome == OUTCOME_FAILED || exit.kind == EXIT_KIND_UNKNOWN) {
		return code != 0 ? code : RESULT_FAILED;
	}
	return is_success_code(slot->config, exit) ? RESULT_OK : code;
}

void instance_explain(const struct instance *instance, struct error *why) {
	const struct instance_record *record = instance->record;
	bool own_words = record->reason == STOP_UNHEALTHY || instance->launch_failed;
	if (instance->abandoned && instance->signal_denied) {
		error_set(why, 0,
		          "is still running, as lastcall is not permitted to signal it (it lacks "
		          "CAP_KILL)");
	} else if (instance->abandoned) {
		error_set(why, 0, "has a process that SIGKILL did not remove within %s",
		          format_duration(ABANDON_AFTER_US).text);
	} else if (own_words && instance->failure != nullptr) {
		error_set(why, 0, "%s", instance->failure);
	} else if (!instance_exited(instance)) {
		error_set(why, 0, own_words ? "was unhealthy" : "said that it was stopping");
	} else {
		bool early = record->reason == STOP_EXITED && !record->was_ready &&
		             !instance->config->completes;
		bool oom_killed = instance->out_of_memory && record->exit.kind == EXIT_KIND_SIGNAL;
		error_set(why, 0, "%s%s%s%s%s",
		          oom_killed ? "was killed for lack of memory (OOM)"
		                     : exit_describe(record->exit).text,
		          instance->out_of_memory && !oom_killed ? " after an OOM kill" : "",
		          early ? " before it was ready" : "",
		          early && instance->hinted ? "; " : "",
		          early && instance->hinted ? instance->status : "");
	}
}

void slot_give_up(struct slot *slot, enum outcome outcome) {
	host_edit_slot(slot)->wanted = false;
	host_edit_slot(slot)->outcome = outcome;
	host_edit_slot(slot)->retry_at_us = 0;
}

static usec_t retry_delay(const struct service_config *config, unsigned short_runs) {
	usec_t delay = config->shared->restart_delay_us;
	for (unsigned i = 1;
	     i < short_runs && delay > 0 && delay < config->shared->restart_max_delay_us; i++) {
		delay *= 2;
	}
	delay = usec_min(delay, config->shared->restart_max_delay_us);
	return delay > RETRY_DELAY_SHORTEST_US ? delay : RETRY_DELAY_SHORTEST_US;
}

static bool restart_wanted(const struct ending *ending, const struct service_config *config) {
	/* Its work may have been done, and doing it twice may harm. */
	if ((config->completes && ending->record.exit.kind == EXIT_KIND_UNKNOWN) ||
	    ending->instance->refused) {
		return false;
	}
	return config->restart == RESTART_ALWAYS ||
	       (config->restart == RESTART_ON_FAILURE && !ending->succeeded);
}

/* How long it worked. A start that failed counts for nothing, however long it took. */
static usec_t useful_time(const struct ending *ending) {
	bool worked =
		ending->instance->config->completes ? ending->succeeded : ending->record.was_ready;
	return worked ? ending->record.stop_began_us - ending->record.started_us : 0;
}

/* Returns whether the next start may come at once. */
static bool count_run(struct slot_record *record, const struct ending *ending) {
	usec_t ran = useful_time(ending);
	bool enough = ran >= (ending->succeeded ? STABLE_RUN_US : LONG_RUN_US);
	record->failures = enough || ending->succeeded ? 0 : record->failures + 1;
	record->short_runs = enough ? 0 : record->short_runs + (record->short_runs < UINT8_MAX);
	return ran >= STABLE_RUN_US && record->short_runs <= 1;
}

static void judge_release(struct slot *slot, const struct ending *ending) {
	struct slot_record *record = host_edit_slot(slot);
	if (ending->record.fingerprint != record->fingerprint) {
		return;
	}
	usec_t ran = useful_time(ending);
	bool asked = ending->record.reason > STOP_UNHEALTHY;
	if (ran >= LONG_RUN_US || ending->succeeded ||
	    (asked && ran > 0 && record->failures == 0) ||
	    (ran >= STABLE_RUN_US && record->track_record == RELEASE_UNTRIED)) {
		record->track_record = RELEASE_GOOD;
	} else if (record->failures + 1 >= FAILING_AFTER && record->track_record == RELEASE_GOOD) {
		record->track_record = RELEASE_FAILING;
	}
}

static enum failure failure_of(const struct ending *ending) {
	const struct instance *instance = ending->instance;
	bool unhealthy = ending->record.reason == STOP_UNHEALTHY;
	/* A failed health check has been reported at once, and a deploy reports for itself. */
	if (ending->succeeded || ending->record.reason > STOP_UNHEALTHY || instance->blamed ||
	    (unhealthy && ending->record.was_ready)) {
		return FAILURE_NONE;
	}
	if (instance->config->completes && !instance->launch_failed) {
		return unhealthy ? FAILURE_TIMEOUT : FAILURE_CRASH;
	}
	return ending->record.was_ready ? FAILURE_CRASH : FAILURE_START;
}

static struct event event_for(struct slot *slot, const struct ending *ending) {
	return (struct event){
		.slot = slot,
		.weight = ending->succeeded ? WEIGHT_ROUTINE : WEIGHT_TROUBLE,
		.failure = failure_of(ending),
		.exit = ending->record.exit,
		.culprit = ending->instance,
	};
}

static bool exhausted(const struct service_config *config, uint32_t failures) {
	return config->shared->restart_limit > 0 && failures >= config->shared->restart_limit;
}

static void after_unasked_end(struct slot *slot, const struct ending *ending) {
	struct slot_record *record = host_edit_slot(slot);
	const struct service_config *config = slot_release(slot);
	bool at_once = count_run(record, ending);
	struct event event = event_for(slot, ending);
	const char *why = ending->why.text;
	if (!restart_wanted(ending, config)) {
		/* In a revert, the instance may be a server although the slot's release is not. */
		bool completes = config->completes && ending->instance->config->completes;
		enum outcome good = completes ? OUTCOME_DONE : OUTCOME_NONE;
		slot_give_up(slot, ending->succeeded ? good : OUTCOME_FAILED);
		const char *run = ending->succeeded ? "its run " : "its run failed: it ";
		report_event(event, "%s%s", record->scheduled ? run : "", why);
	} else if (exhausted(config, record->failures)) {
		slot_give_up(slot, OUTCOME_FAILED);
		report_event(event, "%s; giving up after %u failure%s in a row", why,
		             record->failures, record->failures == 1 ? "" : "s");
	} else if (at_once) {
		record->retry_at_us = slot_core(slot)->now_us;
		report_event(event, "%s; restarting", why);
	} else {
		usec_t delay = retry_delay(config, record->short_runs);
		record->outcome = OUTCOME_BACKOFF;
		record->retry_at_us = slot_core(slot)->now_us + delay;
		report_event(event, "%s; trying again in %s", why, format_duration(delay).text);
	}
	text_replace(&slot->failure, ending->succeeded ? nullptr : why);
}

/* Whether an order, an upgrade, a retry or a successor already says what comes next. */
static bool next_is_decided(const struct slot *slot) {
	const struct slot_record *record = slot->record;
	return record->stop_reason != STOP_NONE || !slot_wanted(slot) || record->retry_at_us != 0 ||
	       (record->upgrade == UPGRADE_STARTING && record->share == 0) ||
	       slot_current(slot) != nullptr;
}

void instance_condemn(struct instance *instance) {
	struct slot *slot = instance->slot;
	const struct service_config *config = slot->config;
	stop_begin(instance, STOP_UNHEALTHY, USEC_UNSET);
	if (next_is_decided(slot) || slot->record->deploy != 0 || !config->overlap ||
	    !instance->config->overlap || config->restart == RESTART_NEVER || instance->refused ||
	    exhausted(config, slot->record->failures + 1)) {
		return;
	}
	struct ending ending = {.instance = instance, .record = *instance->record};
	judge_release(slot, &ending);
	bool at_once = count_run(host_edit_slot(slot), &ending);
	host_edit_slot(slot)->outcome = at_once ? OUTCOME_NONE : OUTCOME_BACKOFF;
	host_edit_slot(slot)->retry_at_us =
		slot_core(slot)->now_us +
		(at_once ? 0 : retry_delay(config, slot->record->short_runs));
	text_replace(&slot->failure, instance->failure);
}

static void after_stop(struct slot *slot, const struct ending *ending) {
	usec_t took = slot_core(slot)->now_us - ending->record.stop_began_us;
	count_stop(stats_to_update(slot->service), took);
	/* The slot may already have a successor, so the state is this instance's own. */
	struct instance gone = *ending->instance;
	gone.record = &(struct instance_record){.generation = ending->record.generation};
	struct event event = event_for(slot, ending);
	event.instance = &gone;
	event.weight = event.failure != FAILURE_NONE ? WEIGHT_TROUBLE : WEIGHT_ROUTINE;
	if (ending->record.reason <= STOP_UNHEALTHY && ending->instance->blamed) {
		event.role = "new";
	}
	if (ending->record.reason == STOP_EXITED) {
		report_event(event, "%s", ending->why.text);
	} else {
		report_event(event, "%s, %s into its stop", ending->why.text,
		             format_elapsed(took).text);
	}
}

static void abandon(struct slot *slot, const struct ending *ending) {
	watches_fail(slot, AWAITS_STOP, nullptr, ending->why.text);
	watches_fail(slot, AWAITS_START, nullptr, ending->why.text);
	if (!slot_alive(slot)) {
		/* Starting another might make it run twice. */
		slot_give_up(slot, OUTCOME_FAILED);
		text_replace(&slot->failure, ending->why.text);
	}
	report(slot, nullptr, WEIGHT_TROUBLE, "%s", ending->why.text);
}

static void conclude(struct slot *slot, struct ending *ending) {
	struct instance *instance = ending->instance;
	bool unasked = ending->record.reason <= STOP_UNHEALTHY;
	bool work_done = ending->succeeded && instance->config->completes;
	judge_release(slot, ending);
	if (work_done) {
		host_edit_slot(slot)->succeeded_us = host_wall_time(slot_core(slot));
	}
	if (work_done && ending->record.candidate) {
		host_edit_slot(slot)->upgrade = UPGRADE_RETIRING;
	}
	if (instance->abandoned) {
		abandon(slot, ending);
	} else if (!unasked || next_is_decided(slot)) {
		after_stop(slot, ending);
		if (work_done && slot_stopped(slot)) {
			slot_give_up(slot, OUTCOME_DONE);
		}
	} else {
		if (work_done) {
			watches_satisfy(slot, AWAITS_START);
		} else {
			watches_fail(slot, AWAITS_START, instance, ending->why.text);
		}
		after_unasked_end(slot, ending);
	}
}

void instance_end(struct instance *instance) {
	struct slot *slot = instance->slot;
	struct core *core = slot_core(slot);
	const struct instance_record *record = instance->record;
	if (record->exit.kind == EXIT_KIND_NONE) {
		instance_edit(instance)->exit.kind = EXIT_KIND_UNKNOWN;
	}
	struct ending ending = {.instance = instance, .succeeded = instance_succeeded(instance)};
	instance_explain(instance, &ending.why);
	if (instance->abandoned) {
		deploys_leave(slot, ending.why.text);
	} else if (record->candidate && !ending.succeeded) {
		upgrade_fail(slot, instance, ending.why.text);
	}
	if (instance->blamed) {
		deploy_note_output(instance);
	}
	ending.record = *record;
	slot->instances[record - host_edit_slot(slot)->instances] = nullptr;
	host_edit_slot(slot)->last_exit = record->exit;
	*instance_edit(instance) = (struct instance_record){.listen_state = record->listen_state};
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
