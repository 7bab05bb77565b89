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

bool model_up(struct model *model) {
	bool up = model->done;
	for_each_run_of (run, model) {
		up |= run_serves(run);
	}
	return up;
}

static void check_start_order(struct model *model, const struct instance *instance) {
	const struct settings *settings = &world.applied.services[model->service];
	unsigned needs = settings->needs & world.applied.present;
	unsigned up = 0;
	/* What has run comes back whatever a oneshot has done since. A new release waits. */
	bool new_release = instance->record->candidate &&
	                   model->record.deploy_kind <= DEPLOY_RELOAD &&
	                   model->record.deploy_stage != DEPLOY_REJECTED;
	bool comes_back = model->has_run && !new_release;
	for_each_model(other) {
		up |= (unsigned)model_up(other) << other->service;
		if (comes_back && world.applied.services[other->service].config.completes) {
			up |= 1U << other->service;
			continue;
		}
		/* `after` does not wait for one whose own needs may never come. */
		bool awaited = has(needs, other->service) ||
		               (has(settings->after & world.applied.present, other->service) &&
		                world.applied.services[other->service].needs == 0);
		for_each_run_of (run, other) {
			REQUIRE(!awaited || model_up(other) || run->stop_us != 0 ||
			                run->maybe_ordered || run->started_by_deploy,
			        model, "nothing starts while what it follows is starting");
		}
	}
	REQUIRE((needs & ~up) == 0, model, "nothing starts before its needs are ready");
}

static void run_begins(struct model *model, struct run *run, struct instance *instance) {
	check_start_order(model, instance);
	*run = (struct run){
		.model = model,
		.config = *instance->config,
		.folder = settings_of(instance->config)->folder,
		.contact.instance = instance,
		.generation = instance->record->generation,
		.born_tick = ++world.tick,
		.born_us = world.now_us,
		.next_us = USEC_NEVER,
		.kill_earliest_us = USEC_NEVER,
		.kill_latest_us = USEC_NEVER,
		.grace_least_us = instance->config->shared->grace_us,
		.grace_most_us = instance->config->shared->grace_us,
		.grace_promised_us = USEC_NEVER,
	};
	for (size_t i = 0; i < HAPPENING_COUNT; i++) {
		run->at_us[i] = USEC_NEVER;
	}
	struct run *other = sibling(run);
	REQUIRE(other == nullptr || (run->config.overlap && other->config.overlap), model,
	        "there is no second copy where overlap is off");
	REQUIRE(run->generation > model->record.generation, model, "generations only rise");
	REQUIRE(!world.record.shutting_down, model, "nothing starts during a shutdown");
	REQUIRE(!model->terminated, model, "what was terminated stays stopped");
	REQUIRE(!model->finished || model->asked || run->config.type != TYPE_ONESHOT, model,
	        "a finished oneshot does not run again unasked");
	if (other == nullptr) {
		model->empty_tick = world.tick;
	}
	if (model->done) {
		model->up_tick = world.tick;
	}
	model->finished = model->done = false;
	model->has_run = true;
	/* What a deploy has started, its revert stops. */
	run->deploy = instance->record->candidate ? model->record.deploy : 0;
	run->was_canary = instance->record->candidate && model->record.share > 0;
	run->started_by_deploy = model->record.was_stopped;
	model->must_return = always_returns(settings_of(instance->config)) &&
	                     always_returns(settings_of(instance->slot->config)) &&
	                     always_returns(&world.applied.services[model->service]);
	model->must_return &= !model->record.was_stopped;
	model->asked &= instance->slot->deploy_count > instance->record->candidate ||
	                instance->slot->record->scheduled;
}

static void check_stop_order(const struct run *stopping) {
	for_each_run (run) {
		unsigned service = run->model->service;
		const struct settings *settings =
			has(world.applied.present, service)
				? &world.applied.services[service]
				: &world.models[(size_t)service * INSTANCES_MAX].latest;
		unsigned follows = settings->needs | settings->after;
		if (has(world.applied.present, service)) {
			follows &= world.applied.present;
		} else if (!has(world.applied.present, stopping->model->service) && world.torn) {
			continue;
		}
		REQUIRE(!has(follows, stopping->model->service) ||
		                !(run->ordered || world.record.shutting_down),
		        stopping->model, "nothing stops before what follows it has");
	}
}

static void check_handover(struct run *old) {
	struct run *successor = sibling(old);
	const struct model *model = old->model;
	const struct settings *next =
		model->record.deploy_stage == DEPLOY_REJECTED ? &model->own : &model->pending;
	bool overlaps = old->config.overlap && (successor != nullptr || next->config.overlap);
	bool called_off = successor != nullptr && successor->generation < old->generation;
	called_off |= old->was_canary && model->record.deploy_stage != DEPLOY_SERVERS;
	if (!overlaps || !old->counted_ready || called_off) {
		return;
	}
	REQUIRE(successor != nullptr && run_serves(successor) && !successor->contact.told_exit,
	        old->model, "an upgrade keeps a serving instance");
	REQUIRE(successor->config.ready.kind != CHECK_STARTED ||
	                world.now_us >= successor->born_us + STABLE_RUN_US,
	        old->model, "a successor with no sign of readiness runs for 1s first");
}

static void run_stops(struct run *run, enum stop_reason reason) {
	if (run_serves(run)) {
		run->model->up_tick = ++world.tick;
	}
	if (reason == STOP_UNHEALTHY) {
		REQUIRE(run->sick || run->exited ||
		                (!run->counted_ready &&
		                 world.now_us >= run->born_us + READY_TIMEOUT_US),
		        run->model, "what is healthy is left alone");
	} else if (reason == STOP_UPGRADE) {
		check_handover(run);
	} else if (reason > STOP_UPGRADE && !run->maybe_killed) {
		REQUIRE(run->maybe_ordered || run->started_by_deploy || run->stranded ||
		                sibling(run) != nullptr,
		        run->model, "nothing is stopped unasked");
		check_stop_order(run);
	}
	bool crashed = run->contact.told_exit &&
	               (run->exit.kind != EXIT_KIND_CODE || run->exit.value != 0);
	if (run->deploy != 0 && run->deploy == run->model->record.deploy &&
	    run->model->record.deploy_stage < DEPLOY_ACCEPTED) {
		run->model->doomed |=
			reason == STOP_UNHEALTHY ||
			(reason == STOP_EXITED && crashed &&
		         run->model->record.instances[run - run->model->runs].exit.value != 0);
	}
	run->gave_way = sibling(run) != nullptr && run->model->record.deploy != 0;
	run->leaves_unasked = reason == STOP_EXITED;
	run->stop_us = world.now_us;
	run->kill_earliest_us = world.now_us + run->grace_least_us;
	run->kill_latest_us = world.now_us + run->grace_most_us;
}

static void run_ends(struct run *run, struct exit_status told) {
	struct model *model = run->model;
	world.tick++;
	if (run_has_processes(run)) {
		REQUIRE(run->kill_us != 0 && world.now_us >= run->kill_us + ABANDON_AFTER_US, model,
		        "a stop ends only when no process is left");
		model->abandoned_tick = world.tick;
		model->must_return = model->terminated = false; /* it has failed */
	}
	if (run->condemned) {
		model->killed_tick = world.tick;
		model->killed_born_tick = run->born_tick;
		world.killed_in_shutdown |= world.record.shutting_down;
	}
	if (run->config.type == TYPE_ONESHOT && run->executed && run->leaves_unasked) {
		model->done = told.kind == EXIT_KIND_CODE && told.value == 0;
		model->finished = !run->maybe_ordered && model->abandoned_tick != world.tick &&
		                  (run->exit.value == 0 || told.kind == EXIT_KIND_UNKNOWN);
		model->good_born_tick = model->done ? run->born_tick : model->good_born_tick;
	}
	run->model = nullptr;
}

static void run_goes_on(struct run *run, const struct instance_record *before,
                        const struct instance_record *after) {
	REQUIRE(run->stop_us == 0 || after->deadline_us <= before->deadline_us, run->model,
	        "a stop keeps its first deadline");
	if (after->phase == PHASE_READY && !run->counted_ready) {
		REQUIRE(run_serves(run), run->model, "nothing counts as ready before it is");
		run->counted_ready = true;
		run->ready_us = world.now_us;
		run->model->good_born_tick = run->born_tick;
	}
	if (after->phase == PHASE_KILL && !run->condemned) {
		REQUIRE(run_has_processes(run) || !run->exited || run->maybe_killed, run->model,
		        "what has ended is not said to be killed");
		run->condemned = true;
	}
}

void check_save(struct model *model, const struct slot *slot) {
	const struct slot_record *record = slot->record;
	REQUIRE(slot_record_valid(record), model, "a saved record is valid");
	REQUIRE(model->may_upgrade || !upgrading(record), model, "nothing is upgraded unasked");
	model->doomed &= record->deploy != 0;
	REQUIRE(!model->doomed || record->deploy_stage != DEPLOY_ACCEPTED, model,
	        "a deploy is not accepted once a new instance has failed");
	for_each_run_of (run, model) {
		run->deploy = record->deploy != 0 ? run->deploy : 0;
	}
	if (record->retired || model->record.retired) {
		model->retired_tick = ++world.tick;
	}
	for (unsigned position = 0; position < 2; position++) {
		const struct instance_record *after = &record->instances[position];
		struct run *run = &model->runs[position];
		if (run->model != nullptr && run->generation != after->generation) {
			run_ends(run, record->last_exit);
		}
		if (run->model != nullptr) {
			run_goes_on(run, &model->record.instances[position], after);
		} else if (after->phase != PHASE_NONE) {
			run_begins(model, run, slot->instances[position]);
		}
		if (after->phase > PHASE_READY && run->stop_us == 0) {
			run_stops(run, after->reason);
		}
	}
}

void check_signal(struct run *run, int signal) {
	const struct service_config *config = &run->config;
	REQUIRE(run->stop_us != 0, run->model, "only what is stopping is signalled");
	if (signal != config->stop_signal || run->leaves_unasked || !run_main_alive(run)) {
		return;
	}
	REQUIRE(config->shared->on_shutdown == nullptr || (run->hook_begun && !run->hook_running),
	        run->model, "the hook runs to its end before the stop signal");
	if (run->counted_ready && !run->gave_way &&
	    run->grace_least_us == config->shared->grace_us) {
		usec_t took = world.now_us - run->stop_us - config->shared->drain_delay_us;
		usec_t limit =
			config->shared->drain_timeout_us != USEC_UNSET
				? config->shared->drain_timeout_us
				: (config->shared->grace_us - config->shared->drain_delay_us) / 2;
		bool busy = config->listen_count > 0 && run->connections > 0;
		REQUIRE(took >= (busy ? limit : 0) ||
		                run->grace_most_us != config->shared->grace_us,
		        run->model, "the delay and the drain come before the stop signal");
	}
}

void check_sweep(struct run *run, int signal) {
	if (signal != SIGKILL) {
		REQUIRE(run->exited, run->model, "leftovers are signalled after the main process");
		return;
	}
	REQUIRE(run->maybe_killed || (run->stop_us != 0 && world.now_us >= run->kill_earliest_us),
	        run->model, "nothing is killed before its deadline");
	run->kill_us = run->kill_us != 0 ? run->kill_us : world.now_us;
}
