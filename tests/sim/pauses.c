/* The rules for how things stand when the core has nothing more to do. */
#include "sim.h"

/* Longer than any chain of deaths by SIGKILL. */
constexpr usec_t SHUTDOWN_SLACK_US = 2 * DYING_US * SERVICES_MAX;

/* At the end of each turn. */
void check_turn(void) {
	REQUIRE(world.wake_us > world.now_us, nullptr, "no timer is left overdue");
	for_each_run (run) {
		if (run->unkillable) {
			world.shutdown_due_us = 0;
		}
		if (run->stop_us == 0) {
			bool open =
				run->model->listen_states[run - run->model->runs] == LISTEN_SERVING;
			const struct run *other = sibling(run);
			bool stands_by =
				other != nullptr &&
				run->model->record.instances[other - run->model->runs].candidate &&
				other->counted_ready && other->stop_us == 0 &&
				run->model->record.share == 0;
			REQUIRE(open == (run->counted_ready && !stands_by), run->model,
			        "what is ready gets connections, unless its successor soaks");
			REQUIRE(!run->exited, run->model, "an exit is noticed");
			continue;
		}
		if (run->grace_promised_us != USEC_NEVER) {
			run->kill_latest_us = usec_min(run->kill_latest_us,
			                               world.now_us + run->grace_promised_us);
		}
		REQUIRE(run->kill_us != 0 || world.wake_us <= run->kill_latest_us, run->model,
		        "nothing outlives its deadline");
	}
	unsigned services_upgrading = 0;
	for_each_model(model) {
		model->user_deploy &= model->slot != nullptr && model->slot->deploy_count > 0;
		model->may_upgrade &= model->slot != nullptr && model->slot->deploy_count > 0;
		if (model->record.upgrade != UPGRADE_NONE &&
		    model->record.deploy_stage != DEPLOY_REJECTED) {
			REQUIRE(!has(services_upgrading, model->service), model,
			        "instances are upgraded one at a time");
			services_upgrading |= 1U << model->service;
		}
	}
	REQUIRE(world.shutdown_due_us == 0 ||
	                world.now_us <= world.shutdown_due_us + SHUTDOWN_SLACK_US,
	        nullptr, "a shutdown fits in shutdown_timeout");
}

/* When it has been calm for so long that all work must be over. */
void check_settled(void) {
	bool watched = false;
	for_each_run (run) {
		REQUIRE(sibling(run) == nullptr, run->model, "an upgrade ends with one generation");
		REQUIRE(run_serves(run) && run->counted_ready && !run->ordered, run->model,
		        "every start and every stop ends");
		REQUIRE(!run->stranded, run->model, "what is stranded is replaced");
		REQUIRE(has(world.applied.present, run->model->service) &&
		                run->model->index < world.applied.services[run->model->service]
		                                            .config.instances,
		        run->model, "what the config no longer has is stopped");
		const struct service_config *config = run->contact.instance->config;
		watched |= config->shared->health.kind != CHECK_NONE ||
		           config->shared->watchdog_us > 0;
	}
	unsigned up = 0;
	for_each_model(model) {
		bool done = model->done && model->record.outcome == OUTCOME_DONE &&
		            !model->record.retired;
		up |= (unsigned)(done || run_from(model, 0) != nullptr) << model->service;
		if (model->slot != nullptr && slot_state(model->slot) == STATE_WAITING) {
			REQUIRE(slot_blocker(model->slot) != nullptr, model,
			        "nothing waits for nothing");
		}
		REQUIRE(model->record.deploy == 0, model, "every upgrade ends");
		REQUIRE(!model->must_return || model_up(model), model,
		        "what always restarts is running");
	}
	for (size_t i = 0; i < world.core.config->service_count; i++) {
		const struct service *service = world.core.services[i];
		REQUIRE(service_ready(service) == has(up, service_number(service)), nullptr,
		        "a service is shown as ready if and only if it is");
	}
	for (struct call *call = world.calls; call < world.calls + CALLS_MAX; call++) {
		enum verb verb = call->request.verb;
		REQUIRE(!call->open || verb == VERB_WAIT_READY || verb == VERB_WAIT_STOPPED,
		        nullptr, "every request gets an answer");
	}
	REQUIRE(watched || world.wake_us == USEC_NEVER, nullptr, "no timer is armed when idle");
}
