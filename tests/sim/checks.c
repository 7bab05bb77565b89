/*
 * The rules. A saved record tells them only that a run is called for, is stopping or has gone, and
 * why. Whether that is right they judge by the processes, the config and the requests.
 */
#include <signal.h>

#include "sim.h"

bool run_serves(const struct run *run) {
	bool delayed = run->config.ready.kind == CHECK_DELAY &&
	               world.now_us < run->born_us + run->config.ready.delay_us;
	return run->ready && !delayed && run->stop_us == 0;
}

bool place_up(struct place *place) {
	bool up = place->done;
	for_each_run_of (run, place) {
		up |= run_serves(run);
	}
	return up;
}

static void check_start_order(struct place *place, const struct instance *instance) {
	const struct settings *settings = &world.applied.services[place->service];
	unsigned needs = settings->needs & world.applied.present;
	unsigned up = 0;
	/* What has run comes back whatever a oneshot has done since. A new release waits. */
	bool new_release = instance->record->candidate &&
	                   place->record.deploy_kind <= DEPLOY_RELOAD &&
	                   place->record.deploy_stage != DEPLOY_REJECTED;
	bool comes_back = place->has_run && !new_release;
	for_each_place (other) {
		up |= (unsigned)place_up(other) << other->service;
		if (comes_back && world.applied.services[other->service].config.completes) {
			up |= 1U << other->service;
			continue;
		}
		/* `after` does not wait for one whose own needs may never come. */
		bool awaited = has(needs, other->service) ||
		               (has(settings->after & world.applied.present, other->service) &&
		                world.applied.services[other->service].needs == 0);
		for_each_run_of (run, other) {
			REQUIRE(!awaited || place_up(other) || run->stop_us != 0 ||
			                run->maybe_ordered || run->started_by_deploy,
			        place, "nothing starts while what it follows is starting");
		}
	}
	REQUIRE((needs & ~up) == 0, place, "nothing starts before its needs are ready");
}

static void run_begins(struct place *place, struct run *run, struct instance *instance) {
	check_start_order(place, instance);
	*run = (struct run){
		.place = place,
		.config = *instance->config,
		.folder = settings_of(instance->config)->folder,
		.contact.instance = instance,
		.generation = instance->record->generation,
		.born_tick = ++world.tick,
		.born_us = world.now_us,
		.next_us = USEC_NEVER,
		.kill_earliest_us = USEC_NEVER,
		.kill_latest_us = USEC_NEVER,
		.grace_least_us = instance->config->grace_us,
		.grace_most_us = instance->config->grace_us,
		.grace_promised_us = USEC_NEVER,
	};
	for (size_t i = 0; i < HAPPENING_COUNT; i++) {
		run->at_us[i] = USEC_NEVER;
	}
	struct run *other = sibling(run);
	REQUIRE(other == nullptr || (run->config.overlap && other->config.overlap), place,
	        "there is no second copy where overlap is off");
	REQUIRE(run->generation > place->record.generation, place, "generations only rise");
	REQUIRE(!world.record.shutting_down, place, "nothing starts during a shutdown");
	REQUIRE(!place->terminated, place, "what was terminated stays stopped");
	REQUIRE(!place->finished || place->asked || run->config.type != TYPE_ONESHOT, place,
	        "a finished oneshot does not run again unasked");
	if (other == nullptr) {
		place->empty_tick = world.tick;
	}
	if (place->done) {
		place->up_tick = world.tick;
	}
	place->finished = place->done = false;
	place->has_run = true;
	/* What a deploy has started, its revert stops. */
	run->deploy = instance->record->candidate ? place->record.deploy : 0;
	run->was_canary = instance->record->candidate && place->record.share > 0;
	run->started_by_deploy = place->record.was_stopped;
	place->must_return = always_returns(settings_of(instance->config)) &&
	                     always_returns(settings_of(instance->slot->config)) &&
	                     always_returns(&world.applied.services[place->service]);
	place->must_return &= !place->record.was_stopped;
	place->asked &= instance->slot->deploy_count > instance->record->candidate ||
	                instance->slot->record.scheduled;
}

static void check_stop_order(const struct run *stopping) {
	for_each_run (run) {
		unsigned service = run->place->service;
		const struct settings *settings =
			has(world.applied.present, service)
				? &world.applied.services[service]
				: &world.places[(size_t)service * INSTANCES_MAX].latest;
		unsigned follows = settings->needs | settings->after;
		if (has(world.applied.present, service)) {
			follows &= world.applied.present;
		} else if (!has(world.applied.present, stopping->place->service) && world.torn) {
			continue;
		}
		REQUIRE(!has(follows, stopping->place->service) ||
		                !(run->ordered || world.record.shutting_down),
		        stopping->place, "nothing stops before what follows it has");
	}
}

static void check_handover(struct run *old) {
	struct run *successor = sibling(old);
	const struct place *place = old->place;
	const struct settings *next =
		place->record.deploy_stage == DEPLOY_REJECTED ? &place->own : &place->pending;
	bool overlaps = old->config.overlap && (successor != nullptr || next->config.overlap);
	bool called_off = successor != nullptr && successor->generation < old->generation;
	called_off |= old->was_canary && place->record.deploy_stage != DEPLOY_SERVERS;
	if (!overlaps || !old->counted_ready || called_off) {
		return;
	}
	REQUIRE(successor != nullptr && run_serves(successor) && !successor->contact.told_exit,
	        old->place, "an upgrade keeps a serving instance");
	REQUIRE(successor->config.ready.kind != CHECK_STARTED ||
	                world.now_us >= successor->born_us + STABLE_RUN_US,
	        old->place, "a successor with no sign of readiness runs for 1s first");
}

static void run_stops(struct run *run, enum stop_reason reason) {
	if (run_serves(run)) {
		run->place->up_tick = ++world.tick;
	}
	if (reason == STOP_UNHEALTHY) {
		REQUIRE(run->sick || run->exited ||
		                (!run->counted_ready &&
		                 world.now_us >= run->born_us + READY_TIMEOUT_US),
		        run->place, "what is healthy is left alone");
	} else if (reason == STOP_UPGRADE) {
		check_handover(run);
	} else if (reason > STOP_UPGRADE && !run->maybe_killed) {
		REQUIRE(run->maybe_ordered || run->started_by_deploy || run->stranded ||
		                sibling(run) != nullptr,
		        run->place, "nothing is stopped unasked");
		check_stop_order(run);
	}
	bool crashed = run->contact.told_exit &&
	               (run->exit.kind != EXIT_KIND_CODE || run->exit.value != 0);
	if (run->deploy != 0 && run->deploy == run->place->record.deploy &&
	    run->place->record.deploy_stage < DEPLOY_ACCEPTED) {
		run->place->doomed |=
			reason == STOP_UNHEALTHY ||
			(reason == STOP_EXITED && crashed &&
		         run->place->record.instances[run - run->place->runs].exit.value != 0);
	}
	run->gave_way = sibling(run) != nullptr && run->place->record.deploy != 0;
	run->leaves_unasked = reason == STOP_EXITED;
	run->stop_us = world.now_us;
	run->kill_earliest_us = world.now_us + run->grace_least_us;
	run->kill_latest_us = world.now_us + run->grace_most_us;
}

static void run_ends(struct run *run, struct exit_status told) {
	struct place *place = run->place;
	world.tick++;
	if (run_has_processes(run)) {
		REQUIRE(run->kill_us != 0 && world.now_us >= run->kill_us + ABANDON_AFTER_US, place,
		        "a stop ends only when no process is left");
		place->abandoned_tick = world.tick;
		place->must_return = place->terminated = false; /* it has failed */
	}
	if (run->condemned) {
		place->killed_tick = world.tick;
		place->killed_born_tick = run->born_tick;
		world.killed_in_shutdown |= world.record.shutting_down;
	}
	if (run->config.type == TYPE_ONESHOT && run->executed && run->leaves_unasked) {
		place->done = told.kind == EXIT_KIND_CODE && told.value == 0;
		place->finished = !run->maybe_ordered && place->abandoned_tick != world.tick &&
		                  (run->exit.value == 0 || told.kind == EXIT_KIND_UNKNOWN);
		place->good_born_tick = place->done ? run->born_tick : place->good_born_tick;
	}
	run->place = nullptr;
}

static void run_goes_on(struct run *run, const struct instance_record *before,
                        const struct instance_record *after) {
	REQUIRE(run->stop_us == 0 || after->deadline_us <= before->deadline_us, run->place,
	        "a stop keeps its first deadline");
	if (after->phase == PHASE_READY && !run->counted_ready) {
		REQUIRE(run_serves(run), run->place, "nothing counts as ready before it is");
		run->counted_ready = true;
		run->ready_us = world.now_us;
		run->place->good_born_tick = run->born_tick;
	}
	if (after->phase == PHASE_KILL && !run->condemned) {
		REQUIRE(run_has_processes(run) || !run->exited || run->maybe_killed, run->place,
		        "what has ended is not said to be killed");
		run->condemned = true;
	}
}

void check_save(struct place *place, const struct slot *slot) {
	const struct slot_record *record = &slot->record;
	REQUIRE(slot_record_valid(record), place, "a saved record is valid");
	REQUIRE(place->may_upgrade || !upgrading(record), place, "nothing is upgraded unasked");
	place->doomed &= record->deploy != 0;
	REQUIRE(!place->doomed || record->deploy_stage != DEPLOY_ACCEPTED, place,
	        "a deploy is not accepted once a new instance has failed");
	for_each_run_of (run, place) {
		run->deploy = record->deploy != 0 ? run->deploy : 0;
	}
	if (record->retired || place->record.retired) {
		place->retired_tick = ++world.tick;
	}
	for (unsigned position = 0; position < 2; position++) {
		const struct instance_record *after = &record->instances[position];
		struct run *run = &place->runs[position];
		if (run->place != nullptr && run->generation != after->generation) {
			run_ends(run, record->last_exit);
		}
		if (run->place != nullptr) {
			run_goes_on(run, &place->record.instances[position], after);
		} else if (after->phase != PHASE_NONE) {
			run_begins(place, run, slot->instances[position]);
		}
		if (after->phase > PHASE_READY && run->stop_us == 0) {
			run_stops(run, after->reason);
		}
	}
}

void check_signal(struct run *run, int signal) {
	const struct service_config *config = &run->config;
	REQUIRE(run->stop_us != 0, run->place, "only what is stopping is signalled");
	if (signal != config->stop_signal || run->leaves_unasked || !run_main_alive(run)) {
		return;
	}
	REQUIRE(config->on_shutdown == nullptr || (run->hook_begun && !run->hook_running),
	        run->place, "the hook runs to its end before the stop signal");
	if (run->counted_ready && !run->gave_way && run->grace_least_us == config->grace_us) {
		usec_t took = world.now_us - run->stop_us - config->drain_delay_us;
		usec_t limit = config->drain_timeout_us != USEC_UNSET
		                       ? config->drain_timeout_us
		                       : (config->grace_us - config->drain_delay_us) / 2;
		bool busy = config->listen_count > 0 && run->connections > 0;
		REQUIRE(took >= (busy ? limit : 0) || run->grace_most_us != config->grace_us,
		        run->place, "the delay and the drain come before the stop signal");
	}
}

void check_sweep(struct run *run, int signal) {
	if (signal != SIGKILL) {
		REQUIRE(run->exited, run->place, "leftovers are signalled after the main process");
		return;
	}
	REQUIRE(run->maybe_killed || (run->stop_us != 0 && world.now_us >= run->kill_earliest_us),
	        run->place, "nothing is killed before its deadline");
	run->kill_us = run->kill_us != 0 ? run->kill_us : world.now_us;
}
