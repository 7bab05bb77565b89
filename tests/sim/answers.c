/* Whether an answer tells the truth about the fake processes. */
#include "sim.h"

static bool has_run_from_before(struct place *place, const struct call *call) {
	for_each_run_of (run, place) {
		if (run->born_tick < call->tick && run_has_processes(run)) {
			return true;
		}
	}
	return place->abandoned_tick > call->tick && place->killed_born_tick < call->tick;
}

static bool has_processes(struct place *place) {
	bool any = false;
	for_each_run_of (run, place) {
		any |= run_has_processes(run);
	}
	return any;
}

static void check_brought_up(struct place *place, const struct call *call) {
	enum verb verb = call->request.verb;
	/* A deploy runs no job, and a canary starts nothing else. */
	if (verb == VERB_UPGRADE &&
	    (has(call->jobs, place->service) || place->latest.config.schedule != nullptr ||
	     call->request.share > 0)) {
		return;
	}
	REQUIRE(place_up(place) || place->up_tick > call->tick, place,
	        "what is said to be ready has been");
	if (verb == VERB_RESTART || verb == VERB_UPGRADE) {
		REQUIRE(place->good_born_tick > call->tick && !has_run_from_before(place, call),
		        place, "what is said to be replaced has been");
	}
}

static void check_success(struct place *place, const struct call *call, enum result result) {
	switch (call->request.verb) {
	case VERB_TERMINATE:
	case VERB_KILL:
		REQUIRE(!has_run_from_before(place, call), place,
		        "what is said to have stopped has no process");
		REQUIRE(call->request.verb == VERB_KILL || result == RESULT_KILLED ||
		                place->killed_tick < call->tick ||
		                place->killed_born_tick > call->tick,
		        place, "a stop by SIGKILL is answered with 124");
		break;
	case VERB_ROLLBACK:
	case VERB_PROMOTE:
		break; /* deploys.c checks what these lead to */
	case VERB_WAIT_STOPPED:
		REQUIRE(!has_processes(place) || place->empty_tick > call->tick, place,
		        "what is said to have stopped has no process");
		break;
	default:
		/* --all passes over what is not meant to run. */
		if (!call->request.all && place->slot != nullptr && !place->slot->record.retired &&
		    place->retired_tick < call->tick) {
			check_brought_up(place, call);
		}
		break;
	}
}

static void check_reloaded(struct place *place, const struct call *call) {
	for_each_run_of (run, place) {
		bool stale = run->config.fingerprint < call->fingerprints[place->service];
		REQUIRE(!stale || run->stop_us != 0 || run->maybe_ordered ||
		                run->config.type == TYPE_ONESHOT,
		        place, "after a reload nothing runs with older settings");
	}
}

static void check_shut_down(enum result result) {
	for_each_place (place) {
		REQUIRE(!has_processes(place), place, "a shutdown leaves no process");
	}
	/* The kill that ends an essential service comes just before the shutdown. */
	REQUIRE(result == (world.killed_in_shutdown ? RESULT_KILLED : RESULT_OK) ||
	                world.record.ended_itself,
	        nullptr, "a shutdown is answered with 124 if and only if it came to SIGKILL");
}

void check_answer(struct request *request, const struct answer *answer) {
	struct call *call = CONTAINER_OF(request, struct call, request);
	enum result result = answer->result;
	TRACE("answer %d: %d %s", (int)(call - world.calls), result,
	      answer->message != nullptr ? answer->message : "ok");
	REQUIRE(call->open, nullptr, "a request gets one answer only");
	REQUIRE(result == RESULT_OK || !call->must_succeed, nullptr,
	        "a request succeeds when nothing goes wrong");
	call->open = false;
	call->result = result;
	if (request->verb == VERB_SHUTDOWN) {
		check_shut_down(result);
		return;
	}
	if (result != RESULT_OK && result != RESULT_KILLED) {
		return;
	}
	bool any_killed = false;
	for_each_place (place) {
		any_killed |= place->killed_tick > call->tick;
		if (request->verb == VERB_RELOAD) {
			check_reloaded(place, call);
		} else if (has(call->places, place - world.places)) {
			check_success(place, call, result);
		}
	}
	REQUIRE(result == RESULT_OK || any_killed || request->verb == VERB_WAIT_STOPPED, nullptr,
	        "124 is answered only after a SIGKILL");
}
