/* The supervisor's loop, its crashes and its recoveries. */
#include "sim.h"

/* Longer than any wait that ends by itself. */
#define QUIET_US MS(6000)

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
	for_each_model(model) {
		REQUIRE(run_from(model, 0) == nullptr, model, "a shutdown leaves no process");
		*model = (struct model){.service = model->service, .index = model->index};
	}
	world.record = (struct core_record){0};
	world.edited = nullptr;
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

void turn(void (*act)(void)) {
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
		world.wake_us = core_run(&world.core,
		                         world.seed % 16 == 0 ? 1 + world.seed / 16 % 4 : SIZE_MAX);
	} while (processes_report() || world.core.interrupted);
	check_turn();
	if (core_finished(&world.core)) {
		exit_cleanly();
	}
}

bool step(usec_t until_us) {
	usec_t next = usec_min(processes_advance(), world.up ? world.wake_us : world.recover_us);
	world.now_us = usec_min(next, until_us);
	if (next < until_us) {
		turn(nullptr);
	}
	return next < until_us;
}

static void shut_down(void) {
	request_everything(VERB_SHUTDOWN);
}

/* A canary is the one thing that waits for its user. */
static void decide_on_canary(void) {
	for_each_model(model) {
		if (model->record.deploy_stage == DEPLOY_CANARY) {
			for (struct call *call = world.calls; call < world.calls + CALLS_MAX;
			     call++) {
				if (call->open) {
					core_forget(&call->request);
					call->open = false;
				}
			}
			request_for(model->record.upgrade == UPGRADE_SOAKING && chance(50)
			                    ? VERB_PROMOTE
			                    : VERB_ROLLBACK,
			            1U << model->service, 0);
			return;
		}
	}
}

bool settle(void) {
	usec_t limit = world.now_us + SETTLE_LONGEST_US;
	world.changed_us = world.now_us;
	do {
		while (world.up && step(world.changed_us + QUIET_US)) {
			REQUIRE(world.now_us < limit, nullptr,
			        "things settle once nothing goes wrong");
		}
		if (world.up) {
			turn(decide_on_canary);
		}
	} while (world.up && world.changed_us == world.now_us && world.now_us < limit);
	if (world.up) {
		REQUIRE(!world.record.shutting_down, nullptr, "a shutdown ends");
		check_settled();
	}
	return world.up;
}

void finish(void) {
	usec_t limit = world.now_us + SETTLE_LONGEST_US;
	world.calls_until_crash = 0;
	if (world.up) {
		turn(shut_down);
	}
	while (world.up) {
		REQUIRE(step(limit), nullptr, "a shutdown ends");
	}
}
