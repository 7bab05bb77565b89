#include "supervisor/helper.h"

#include <signal.h>

#include "base/units.h"
#include "os/loop.h"
#include "os/tree.h"
#include "supervisor/logging.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

void helper_forget(struct helper *helper) {
	spawn_disown(helper);
	child_forget(&helper->child);
	ev_timer_stop(helper->supervisor->loop, &helper->timeout);
}

void helper_kill(struct helper *helper) {
	if (helper_running(helper)) {
		[[gnu::cleanup(buf_finish)]] struct buf family = {0};
		pids_add(&family, helper->child.pid);
		tree_add_descendants(&family, 0);
		/* It leads its group, so while it exists that number is no one else's. */
		kill(-helper->child.pid, SIGKILL);
		child_signal(&helper->child, SIGKILL, 0);
		for (size_t i = 1; i < pids_count(&family); i++) {
			kill(pids_at(&family, i), SIGKILL);
		}
	}
	helper_forget(helper);
}

static void end(struct helper *helper, enum helper_outcome outcome, const char *why) {
	helper_forget(helper);
	helper->supervisor->sweep.due = true;
	helper->ended(helper->data, outcome, why);
}

static void on_exited(struct child *child, int wait_status) {
	end(CONTAINER_OF(child, struct helper, child),
	    wait_status == 0 ? HELPER_SUCCEEDED : HELPER_FAILED,
	    describe_wait_status(wait_status).text);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
	struct helper *helper = CONTAINER_OF(timer, struct helper, timeout);
	struct error why;
	error_set(&why, 0, "timed out after %s", format_duration(helper->limit_us).text);
	helper_kill(helper);
	end(helper, HELPER_TIMED_OUT, why.text);
}

static void on_spawned(void *helper, const struct spawn_failure *failure) {
	if (failure != nullptr) {
		end(helper, HELPER_NOT_STARTED, failure->error.text);
	}
}

void helper_init(struct helper *helper, struct supervisor *supervisor,
                 void (*ended)(void *data, enum helper_outcome outcome, const char *why),
                 void *data) {
	*helper = (struct helper){
		.child.exited = on_exited, .supervisor = supervisor, .ended = ended, .data = data};
	ev_init(&helper->timeout, on_timeout);
}

void helper_start(struct helper *helper, struct program *program, usec_t limit_us) {
	program->spec.done = on_spawned;
	program->spec.data = helper;
	helper->limit_us = limit_us;
	if (program_spawn(program, &helper->child) < 0) {
		end(helper, HELPER_NOT_STARTED, program->error.text);
	} else if (limit_us != USEC_NEVER) {
		timer_set(helper->supervisor->loop, &helper->timeout, limit_us);
	}
}
