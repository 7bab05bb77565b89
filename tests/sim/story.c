/* One seed's story: a storm of requests, faults and crashes, often a calm, and then a shutdown. */
#include "sim.h"

constexpr int STORM_STEPS_MAX = 24;
/* Longer than any wait that ends by itself. */
#define QUIET_US MS(6000)
constexpr usec_t PATIENCE_US = 300 * USEC_PER_SEC;

static void supervisor_ends(void) {
	world.up = false;
	world.wake_us = USEC_NEVER;
	world.recover_us = world.now_us + a_while();
	world.calls_until_crash = world.allocations_until_failure = 0;
	world.shutdown_due_us = 0;
}

static void crash(void) {
	TRACE("CRASH");
	heap_clear();
	supervisor_ends();
	world.torn = true;
	for (size_t i = 0; i < CALLS_MAX; i++) {
		world.calls[i].open = false;
	}
	if (!world.calm && chance(25)) {
		file_edit();
	}
}

static void exit_cleanly(void) {
	TRACE("the supervisor exits with %d", core_exit_code(&world.core));
	REQUIRE(world.shutdown_asked || world.record.ended_itself, nullptr,
	        "the supervisor ends only for a reason");
	int code = world.killed_in_shutdown ? RESULT_KILLED : RESULT_OK;
	REQUIRE(world.record.ended_itself || core_exit_code(&world.core) == code, nullptr,
	        "the exit code says whether anything was killed");
	for (size_t i = 0; i < CALLS_MAX; i++) {
		REQUIRE(!world.calls[i].open, nullptr, "every request gets an answer");
	}
	core_finish(&world.core);
	REQUIRE(!heap_clear(), nullptr, "no memory leaks");
	for_each_place (place) {
		REQUIRE(run_from(place, 0) == nullptr, place, "a shutdown leaves no process");
		*place = (struct place){.service = place->service, .index = place->index};
	}
	world.record = (struct core_record){0};
	world.shutdown_asked = world.killed_in_shutdown = world.torn = false;
	supervisor_ends();
}

static void recover(void) {
	world.up = true;
	world.changed_us = world.now_us;
	world.calls_until_crash = !world.calm && chance(10) ? 1 + roll(40) : 0;
	host_recover();
	/* `lastcall shutdown` with no supervisor alive has no config. */
	bool cleaning_up = !world.calm && world.torn && chance(3);
	struct config_file none = {.shutdown_timeout_us = USEC_NEVER};
	if (cleaning_up) {
		world.shutdown_asked = true;
		core_shutdown(&world.core, USEC_UNSET);
	}
	if (world.record.shutting_down) {
		note_shutdown();
	}
	if (request_apply(cleaning_up ? &none : &world.file, nullptr) < 0) {
		longjmp(world.crash, 1);
	}
}

/* One turn of the supervisor's loop. `act` may be nullptr. */
static void turn(void (*act)(void)) {
	processes_advance();
	if (!world.up && world.now_us < world.recover_us) {
		return;
	}
	world.calls_this_turn = 0;
	if (setjmp(world.crash) != 0) {
		crash();
		return;
	}
	if (!world.up) {
		recover();
	}
	processes_report();
	if (act != nullptr) {
		act();
	}
	do {
		world.wake_us = core_run(&world.core);
	} while (processes_report());
	check_turn();
	if (core_finished(&world.core)) {
		exit_cleanly();
	}
}

/* Takes the next turn before `until_us` and returns true, or else moves the clock there. */
static bool step(usec_t until_us) {
	usec_t next = usec_min(processes_advance(), world.up ? world.wake_us : world.recover_us);
	world.now_us = usec_min(next, until_us);
	if (next < until_us) {
		turn(nullptr);
	}
	return next < until_us;
}

static void stir(void) {
	if (chance(15)) {
		world.calls_until_crash = 1 + roll(chance(50) ? 12 : 100);
	} else if (chance(5) && world.shutdown_due_us == 0) {
		world.allocations_until_failure = 1 + roll(12);
	}
	do {
		struct run *run = run_from(&world.places[roll(PLACE_COUNT)], roll(2));
		if (run != nullptr) {
			run_disturb(run);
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

static void shut_down(void) {
	request_everything(VERB_SHUTDOWN);
}

/* Returns false if an essential service has ended the supervisor. */
static bool settle(void) {
	usec_t limit = world.now_us + PATIENCE_US;
	world.changed_us = world.now_us;
	while (world.up && step(world.changed_us + QUIET_US)) {
		REQUIRE(world.now_us < limit, nullptr, "things settle once nothing goes wrong");
	}
	if (world.up) {
		turn(nullptr);
	}
	if (world.up) {
		REQUIRE(!world.record.shutting_down, nullptr, "a shutdown ends");
		check_settled();
	}
	return world.up;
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
	world.calm = true;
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

static void finish(void) {
	usec_t limit = world.now_us + PATIENCE_US;
	world.calls_until_crash = 0;
	if (world.up) {
		turn(shut_down);
	}
	while (world.up) {
		REQUIRE(step(limit), nullptr, "a shutdown ends");
	}
}

void story_play(void) {
	static const unsigned troubles[] = {0, 5, 15, 35};
	world.now_us = world.recover_us = USEC_PER_SEC;
	world.trouble_percent = troubles[roll(COUNT_OF(troubles))];
	world.launch_budget = chance(30) ? 1 + roll(2) : 2 * PLACE_COUNT;
	for_each_place (place) {
		place->service = (unsigned)(place - world.places) / INSTANCES_MAX;
		place->index = (unsigned)(place - world.places) % INSTANCES_MAX;
	}
	world.link = 1;
	file_invent();
	for (unsigned steps = 1 + roll(STORM_STEPS_MAX); steps > 0; steps--) {
		usec_t until = world.now_us + a_while();
		while (step(until)) {
		}
		turn(stir);
	}
	if (chance(70)) {
		calm_down();
	}
	finish();
}
