/* A storm of requests, faults and crashes, and often a calm after it. */
#include "sim.h"

constexpr int STORM_STEPS_MAX = 24;

static void stir(void) {
	if (chance(15)) {
		world.calls_until_crash = 1 + roll(chance(50) ? 12 : 100);
	} else if (chance(5) && world.shutdown_due_us == 0) {
		world.allocations_until_failure = 1 + roll(12);
	}
	do {
		struct run *run = run_from(&world.models[roll(SLOT_COUNT)], roll(2));
		struct model *model = &world.models[roll(SLOT_COUNT)];
		if (run != nullptr) {
			run_disturb(run);
		} else if (model->slot != nullptr && model->record.scheduled && chance(50)) {
			TRACE("%c:%u is due", SLOT_NAME(model));
			model->asked = true;
			core_run_job(model->slot, world.now_us);
		} else {
			request_random();
		}
	} while (chance(20));
}

static void start_everything(void) {
	request_everything(VERB_START);
}

static void replace_everything(void) {
	request_everything(chance(70) ? VERB_UPGRADE : VERB_RESTART);
}

static bool any_essential_oneshot(void) {
	bool any = false;
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		const struct service_config *config = &world.applied.services[service].config;
		any |= config->essential && config->type == TYPE_ONESHOT;
	}
	return any;
}

static void calm_down(void) {
	TRACE("calm");
	world.calm = world.flaws_mended = true;
	world.calls_until_crash = world.allocations_until_failure = 0;
	for_each_run (run) {
		run_calm(run);
	}
	world.recover_us = world.now_us;
	turn(nullptr);
	if (settle() && !any_essential_oneshot() && chance(50)) {
		turn(start_everything);
		settle();
		turn(replace_everything);
		REQUIRE(settle(), nullptr, "to replace an essential service is not to end it");
	}
}

void play_storm(void) {
	static const unsigned troubles[] = {0, 5, 15, 35};
	world.trouble_percent = troubles[roll(COUNT_OF(troubles))];
	for (unsigned steps = 1 + roll(STORM_STEPS_MAX); steps > 0; steps--) {
		usec_t until = world.now_us + a_while();
		while (step(until)) {
		}
		turn(stir);
	}
	if (chance(70)) {
		calm_down();
	}
}
