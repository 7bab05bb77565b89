/* Whether an answer tells the truth about the fake processes. */
#include "sim.h"

static bool has_run_from_before(struct model *model, const struct call *call) {
	for_each_run_of (run, model) {
		if (run->born_tick < call->tick && run_has_processes(run)) {
			return true;
		}
	}
	return model->abandoned_tick > call->tick && model->killed_born_tick < call->tick;
}

bool has_processes(struct model *model) {
	bool any = false;
	for_each_run_of (run, model) {
		any |= run_has_processes(run);
	}
	return any;
}

static void check_brought_up(struct model *model, const struct call *call) {
	enum verb verb = call->request.verb;
	/* A deploy runs no job, and a canary starts nothing else. */
	if (verb == VERB_UPGRADE &&
	    (has(call->jobs, model->service) || model_is_job(model) || call->request.share > 0)) {
		return;
	}
	REQUIRE(model_up(model) || model->up_tick > call->tick, model,
	        "what is said to be ready has been");
	if (verb == VERB_RESTART || verb == VERB_UPGRADE) {
		REQUIRE(model->good_born_tick > call->tick && !has_run_from_before(model, call),
		        model, "what is said to be replaced has been");
	}
}

static void check_success(struct model *model, const struct call *call, enum result result) {
	switch (call->request.verb) {
	case VERB_TERMINATE:
	case VERB_KILL:
		REQUIRE(!has_run_from_before(model, call), model,
		        "what is said to have stopped has no process");
		REQUIRE(call->request.verb == VERB_KILL || result == RESULT_KILLED ||
		                model->killed_tick < call->tick ||
		                model->killed_born_tick > call->tick,
		        model, "a stop by SIGKILL is answered with 124");
		break;
	case VERB_ROLLBACK:
	case VERB_PROMOTE:
		break; /* deploys.c checks what these lead to */
	case VERB_WAIT_STOPPED:
		REQUIRE(!has_processes(model) || model->empty_tick > call->tick, model,
		        "what is said to have stopped has no process");
		break;
	default:
		/* --all passes over what is not meant to run. */
		if (!call->request.all && model->slot != nullptr && !model->slot->record->retired &&
		    model->retired_tick < call->tick) {
			check_brought_up(model, call);
		}
		break;
	}
}

static void check_reloaded(struct model *model, const struct call *call) {
	for_each_run_of (run, model) {
		bool stale = run->config.fingerprint < call->fingerprints[model->service];
		bool leaving = run->stop_us != 0 || run->maybe_ordered ||
		               (run->started_by_deploy && model->record.stop_reason != STOP_NONE);
		REQUIRE(!stale || leaving || run->config.type == TYPE_ONESHOT, model,
		        "after a reload nothing runs with older settings");
	}
}

static void check_shut_down(enum result result) {
	for_each_model(model) {
		REQUIRE(!has_processes(model), model, "a shutdown leaves no process");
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
	for_each_model(model) {
		any_killed |= model->killed_tick > call->tick;
		if (request->verb == VERB_RELOAD) {
			check_reloaded(model, call);
		} else if (has(call->models, model - world.models)) {
			check_success(model, call, result);
		}
	}
	REQUIRE(result == RESULT_OK || any_killed || request->verb == VERB_WAIT_STOPPED, nullptr,
	        "124 is answered only after a SIGKILL");
}
