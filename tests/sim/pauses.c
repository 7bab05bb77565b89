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
			bool open = run->place->doors[run - run->place->runs] == LISTEN_SERVING;
			const struct run *other = sibling(run);
			bool stands_by =
				other != nullptr &&
				run->place->record.instances[other - run->place->runs].candidate &&
				other->counted_ready && other->stop_us == 0 &&
				run->place->record.share == 0;
			REQUIRE(open == (run->counted_ready && !stands_by), run->place,
			        "what is ready gets connections, unless its successor soaks");
			REQUIRE(!run->exited, run->place, "an exit is noticed");
			continue;
		}
		if (run->grace_promised_us != USEC_NEVER) {
			run->kill_latest_us = usec_min(run->kill_latest_us,
			                               world.now_us + run->grace_promised_us);
		}
		REQUIRE(run->kill_us != 0 || world.wake_us <= run->kill_latest_us, run->place,
		        "nothing outlives its deadline");
	}
	unsigned services_upgrading = 0;
	for_each_place (place) {
		place->user_deploy &= place->slot != nullptr && place->slot->deploy_count > 0;
		place->may_upgrade &= place->slot != nullptr && place->slot->deploy_count > 0;
		if (place->record.upgrade != UPGRADE_NONE &&
		    place->record.deploy_stage != DEPLOY_REJECTED) {
			REQUIRE(!has(services_upgrading, place->service), place,
			        "instances are upgraded one at a time");
			services_upgrading |= 1U << place->service;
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
		REQUIRE(sibling(run) == nullptr, run->place, "an upgrade ends with one generation");
		REQUIRE(run_serves(run) && run->counted_ready && !run->ordered, run->place,
		        "every start and every stop ends");
		REQUIRE(!run->stranded, run->place, "what is stranded is replaced");
		REQUIRE(has(world.applied.present, run->place->service) &&
		                run->place->index < world.applied.services[run->place->service]
		                                            .config.instances,
		        run->place, "what the config no longer has is stopped");
		const struct service_config *config = run->contact.instance->config;
		watched |= config->health.kind != CHECK_NONE || config->watchdog_us > 0;
	}
	unsigned up = 0;
	for_each_place (place) {
		bool done = place->done && place->record.outcome == OUTCOME_DONE &&
		            !place->record.retired;
		up |= (unsigned)(done || run_from(place, 0) != nullptr) << place->service;
		if (place->slot != nullptr && slot_state(place->slot) == STATE_WAITING) {
			REQUIRE(slot_blocker(place->slot) != nullptr, place,
			        "nothing waits for nothing");
		}
		REQUIRE(place->record.deploy == 0, place, "every upgrade ends");
		REQUIRE(!place->must_return || place_up(place), place,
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
