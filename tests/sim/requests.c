/*
 * Random requests, and the account of what each permits and promises. What it permits is noted
 * before the core hears of it, and what it promises only after, because a crash may come between.
 */
#include <errno.h>

#include "sim.h"

static struct call *call_open(enum verb verb, usec_t grace_us) {
	for (struct call *call = world.calls; call < world.calls + CALLS_MAX; call++) {
		if (!call->open) {
			*call = (struct call){
				.request = {.verb = verb,
			                    .grace_us = grace_us,
			                    .soak_us = USEC_UNSET,
			                    .answered = check_answer},
				.open = true,
				.tick = ++world.tick,
			};
			return call;
		}
	}
	return nullptr;
}

static void permit_stop(struct run *run, usec_t grace_us) {
	run->maybe_ordered = true;
	if (grace_us != USEC_UNSET) {
		run->grace_least_us = usec_min(run->grace_least_us, grace_us);
		run->grace_most_us = grace_us > run->grace_most_us ? grace_us : run->grace_most_us;
		run->kill_earliest_us = usec_min(run->kill_earliest_us, world.now_us + grace_us);
	}
}

static void promise_stop(struct run *run, usec_t grace_us) {
	run->ordered = true;
	if (grace_us != USEC_UNSET) {
		run->grace_promised_us = usec_min(run->grace_promised_us, grace_us);
	}
}

void note_shutdown(void) {
	usec_t given = world.record.shutdown_grace_us;
	usec_t timeout = world.file.shutdown_timeout_us;
	for_each_model(model) {
		model->asked = true;
		model->terminated = model->must_return = false;
	}
	for_each_run (run) {
		permit_stop(run, given);
		if (timeout != USEC_NEVER) {
			/* Its share of the longest chain that there can be. */
			usec_t grace = given != USEC_UNSET ? given : run->config.shared->grace_us;
			usec_t share = grace * timeout / (SERVICES_MAX * GRACE_LONGEST_US);
			permit_stop(run, share - share % USEC_PER_MS);
			permit_stop(run, timeout);
		}
	}
}

/* Adds all that `services` need, or else all that needs them. */
static unsigned spread(unsigned services, bool to_needs) {
	for (unsigned round = 0; round < SERVICES_MAX; round++) {
		for (unsigned service = 0; service < SERVICES_MAX; service++) {
			unsigned needs =
				world.applied.services[service].needs & world.applied.present;
			if (!has(world.applied.present, service)) {
				continue;
			}
			if (to_needs && has(services, service)) {
				services |= needs;
			} else if (!to_needs && (needs & services) != 0) {
				services |= 1U << service;
			}
		}
	}
	return services;
}

static bool brings_up(enum verb verb) {
	return verb == VERB_START || verb == VERB_RESTART || verb == VERB_UPGRADE ||
	       verb == VERB_ROLLBACK || verb == VERB_PROMOTE;
}

static void note_permitted(const struct call *call, unsigned services) {
	enum verb verb = call->request.verb;
	unsigned reached = spread(services, brings_up(verb));
	for_each_model(model) {
		bool named = has(call->models, model - world.models);
		bool removed = !has(world.applied.present, model->service);
		bool dependent =
			verb == VERB_TERMINATE && (has(reached, model->service) || removed);
		bool stops = dependent || (named && (verb == VERB_KILL || verb == VERB_RESTART));
		if (brings_up(verb) && has(reached, model->service)) {
			model->terminated = false;
			model->asked |= named && !call->request.all;
		}
		model->may_upgrade |= (named && (verb == VERB_UPGRADE || verb == VERB_ROLLBACK)) ||
		                      verb == VERB_PROMOTE;
		/* Such a deploy may overrule what a reload has asked. */
		bool deploys = named && (verb == VERB_UPGRADE || verb == VERB_ROLLBACK);
		model->user_deploy |= deploys;
		model->asked |= deploys && has(call->jobs, model->service);
		for (size_t i = 0; deploys && i < CALLS_MAX; i++) {
			world.calls[i].fingerprints[model->service] = 0;
		}
		model->must_return &= !stops || verb == VERB_RESTART;
		/* To stop a failed oneshot is to put its failure aside. */
		model->finished &= !stops || model->done;
		for_each_run_of (run, model) {
			run->maybe_killed |= stops && verb == VERB_KILL;
			if (stops) {
				permit_stop(run, call->request.grace_us);
			}
		}
	}
}

static void note_promised(const struct call *call, unsigned whole_services) {
	enum verb verb = call->request.verb;
	unsigned dependents = verb == VERB_TERMINATE ? spread(whole_services, false) : 0;
	for_each_model(model) {
		if ((verb == VERB_TERMINATE || verb == VERB_KILL) &&
		    (has(call->models, model - world.models) || has(dependents, model->service))) {
			/* A dependent that has failed is left so, and a reload may try it again. */
			model->terminated = model->slot != nullptr && !model->record.retired &&
			                    !world.record.shutting_down &&
			                    (model->record.outcome != OUTCOME_FAILED ||
			                     has(call->models, model - world.models));
			for_each_run_of (run, model) {
				promise_stop(run, verb == VERB_KILL ? 0 : call->request.grace_us);
			}
		}
	}
}

static void submit(struct call *call, const struct target *targets, size_t count) {
	static const char *const verbs[] = {
		[VERB_START] = "start",
		[VERB_TERMINATE] = "terminate",
		[VERB_KILL] = "kill",
		[VERB_RESTART] = "restart",
		[VERB_UPGRADE] = "upgrade",
		[VERB_ROLLBACK] = "rollback",
		[VERB_PROMOTE] = "promote",
		[VERB_WAIT_STOPPED] = "wait",
		[VERB_WAIT_READY] = "wait --for ready",
	};
	unsigned whole = call->request.all ? world.applied.present : 0;
	unsigned services = whole;
	for (size_t i = 0; i < count; i++) {
		unsigned service = service_number(targets[i].service);
		bool one = targets[i].instance >= 0;
		services |= 1U << service;
		whole |= (unsigned)!one << service;
		call->models |= one ? 1U << (service * INSTANCES_MAX + targets[i].instance) : 0;
	}
	for_each_model(model) {
		call->jobs |= (unsigned)model_is_job(model) << model->service;
		bool named = call->request.all || has(whole, model->service);
		call->models |= (unsigned)(named && model->slot != nullptr)
		                << (model - world.models);
	}
	TRACE("request %d: %s%s slots=%#o share=%u grace=%dms", (int)(call - world.calls),
	      verbs[call->request.verb], call->request.all ? " --all" : "", call->models,
	      call->request.share, (int)(call->request.grace_us / USEC_PER_MS));
	note_permitted(call, services);
	struct error error;
	if (core_request(&world.core, &call->request, targets, count, &error) < 0) {
		TRACE("refused: %s", error.text);
		world.refused = true;
		call->open = false;
		return;
	}
	note_promised(call, whole & world.applied.present);
}

static size_t pick_targets(struct target *targets) {
	size_t count = 0;
	do {
		const char name[] = {(char)('a' + roll(SERVICES_MAX)), '\0'};
		struct service *service = core_find(&world.core, name);
		if (service != nullptr) {
			int instance = chance(25) ? (int)roll(service->slot_count) : -1;
			targets[count++] = (struct target){service, instance};
		}
	} while (count < SERVICES_MAX && chance(count == 0 ? 90 : 25));
	return count;
}

static void shut_down(struct call *call) {
	TRACE("request %d: shutdown grace=%dms", (int)(call - world.calls),
	      (int)(call->request.grace_us / USEC_PER_MS));
	world.shutdown_asked = true;
	bool has_memory = world.allocations_until_failure == 0;
	struct error error;
	REQUIRE(core_request(&world.core, &call->request, nullptr, 0, &error) == 0, nullptr,
	        "a shutdown is never refused");
	for_each_run (run) {
		promise_stop(run, call->request.grace_us);
	}
	if (world.shutdown_due_us == 0 && world.applied.shutdown_timeout_us != USEC_NEVER &&
	    has_memory) {
		world.shutdown_due_us = world.now_us + world.applied.shutdown_timeout_us;
	}
}

static void kill_all(void) {
	TRACE("a second SIGINT");
	world.shutdown_asked = true;
	for_each_run (run) {
		run->maybe_killed = true;
	}
	core_kill_all(&world.core);
	for_each_run (run) {
		promise_stop(run, 0);
	}
}

static void note_edit(const struct config_file *file, bool takeover) {
	for_each_model(model) {
		const struct service_config *config = &file->services[model->service].config;
		bool removed =
			!has(file->present, model->service) || model->index >= config->instances;
		bool retyped = model->saved && config->type != model->latest.config.type;
		model->asked |= removed || retyped;
		for (struct call *call = world.calls; call < world.calls + CALLS_MAX; call++) {
			call->jobs |= (unsigned)(call->open && config->shared != nullptr &&
			                         config->shared->schedule != nullptr)
			              << model->service;
		}
		bool refused =
			takeover && model->rejected.config.fingerprint == config->fingerprint;
		model->may_upgrade |=
			!refused && config->fingerprint != model->own.config.fingerprint;
		model->must_return &= !removed && always_returns(&file->services[model->service]);
		/* What a reload starts or replaces brings up its needs. */
		bool needed = spread(1U << model->service, false) != 1U << model->service;
		model->terminated &= !removed && !needed &&
		                     !(model->done && config->shared->schedule != nullptr);
		for_each_run_of (run, model) {
			run->maybe_ordered |= removed || config->shared->schedule != nullptr;
			model->may_upgrade |=
				!refused && config->fingerprint != run->config.fingerprint;
		}
	}
	/* A new instance may start on its siblings' release, and then move on with them. */
	for_each_model(model) {
		for_each_model(sibling) {
			model->may_upgrade |= sibling->service == model->service &&
			                      sibling->may_upgrade && !has_processes(model);
		}
	}
}

int request_apply(const struct config_file *file, struct call *call) {
	TRACE("applying the config");
	struct config_file before = world.applied;
	struct config *config = file_load(file);
	world.applied = *file;
	note_edit(file, call == nullptr);
	struct error error;
	int result =
		core_apply(&world.core, config, call != nullptr ? &call->request : nullptr, &error);
	if (result < 0) {
		TRACE("refused: %s", error.text);
		config_destroy(config);
		world.applied = before;
	}
	return result;
}

static void reload(struct call *call) {
	TRACE("request %d: reload", (int)(call - world.calls));
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		call->fingerprints[service] = world.file.services[service].config.fingerprint;
	}
	for_each_model(model) {
		call->fingerprints[model->service] *= !model->user_deploy;
	}
	call->open = request_apply(&world.file, call) == 0;
}

void request_random(void) {
	static const enum verb verbs[] = {
		VERB_START,   VERB_START,    VERB_START,        VERB_TERMINATE,  VERB_TERMINATE,
		VERB_KILL,    VERB_RESTART,  VERB_RESTART,      VERB_UPGRADE,    VERB_UPGRADE,
		VERB_UPGRADE, VERB_RELOAD,   VERB_WAIT_STOPPED, VERB_WAIT_READY, VERB_RELOAD,
		VERB_UPGRADE, VERB_ROLLBACK, VERB_PROMOTE,
	};
	enum verb verb = chance(2) ? VERB_SHUTDOWN : verbs[roll(COUNT_OF(verbs))];
	bool takes_grace = verb == VERB_TERMINATE || verb == VERB_SHUTDOWN;
	struct call *call = call_open(verb, takes_grace && chance(40) ? a_while() : USEC_UNSET);
	if (call == nullptr) {
		call = &world.calls[roll(CALLS_MAX)];
		core_forget(&call->request);
		call->open = false;
	} else if (verb == VERB_SHUTDOWN) {
		shut_down(call);
		if (chance(15)) {
			kill_all();
		}
	} else if (verb == VERB_RELOAD) {
		file_edit();
		reload(call);
	} else {
		struct target targets[SERVICES_MAX];
		size_t count = chance(15) ? 0 : pick_targets(targets);
		call->request.all = count == 0;
		call->request.share = verb == VERB_UPGRADE && chance(20) ? SHARE_WHOLE / 10 : 0;
		if (chance(40)) {
			link_move(30);
		}
		submit(call, targets, count);
	}
}

struct call *request_for(enum verb verb, unsigned services, uint16_t share) {
	struct call *call = call_open(verb, USEC_UNSET);
	struct target targets[SERVICES_MAX];
	size_t count = 0;
	for (size_t i = 0; i < world.core.config->service_count; i++) {
		if (has(services, service_number(world.core.services[i]))) {
			targets[count++] = (struct target){world.core.services[i], -1};
		}
	}
	if (call == nullptr || count == 0) {
		return nullptr;
	}
	call->request.share = share;
	submit(call, targets, count);
	return call->open ? call : nullptr;
}

void request_everything(enum verb verb) {
	if (world.calls[0].open) {
		core_forget(&world.calls[0].request);
		world.calls[0].open = false;
	}
	struct call *call = call_open(verb, USEC_UNSET);
	call->must_succeed = verb != VERB_SHUTDOWN;
	if (verb == VERB_SHUTDOWN) {
		shut_down(call);
		return;
	}
	struct target targets[SERVICES_MAX];
	for (size_t i = 0; i < world.core.config->service_count; i++) {
		targets[i] = (struct target){world.core.services[i], -1};
	}
	submit(call, targets, world.core.config->service_count);
}
