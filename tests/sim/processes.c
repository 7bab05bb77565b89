/* Fake processes. They go on whether or not a supervisor is there to hear of it. */
#include <signal.h>

#include "sim.h"

constexpr int FAKE_PID = 100;
#define WATCHDOG_PING_US MS(3000)

void run_schedule(struct run *run, enum happening happening, usec_t delay_us) {
	run->at_us[happening] = usec_min(run->at_us[happening], world.now_us + delay_us);
	run->next_us = usec_min(run->next_us, run->at_us[happening]);
}

static void plan_exit(struct run *run, usec_t delay_us, enum exit_kind kind, int value) {
	if (!run->exited && world.now_us + delay_us < run->at_us[HAPPENS_EXIT]) {
		run->exit = (struct exit_status){.kind = (uint8_t)kind, .value = (uint8_t)value};
		run_schedule(run, HAPPENS_EXIT, delay_us);
	}
}

void run_launch(struct run *run) {
	run->launched = true;
	run->deaf = trouble();
	run->unkillable = run->deaf && chance(10);
	run->exec_fails = trouble() && chance(40);
	run_schedule(run, HAPPENS_EXEC, chance(70) ? 0 : MS(50));
}

static void execute(struct run *run) {
	if (run->exec_fails) {
		plan_exit(run, 0, EXIT_KIND_CODE, RESULT_NOT_FOUND);
		return;
	}
	run->executed = true;
	run->leftovers = run->kill_us == 0 && trouble();
	run->connections = roll(3);
	enum check_kind sign = run->config.ready.kind;
	enum flaw flaw = flaw_of(run);
	run->forked = run->config.type != TYPE_FORKING;
	if (!run->forked) {
		run_schedule(run, HAPPENS_FORK, a_while() / 10);
	}
	if (sign == CHECK_STARTED || sign == CHECK_DELAY) {
		run->ready = run->forked;
	} else if (sign != CHECK_NONE && !trouble() && flaw != FLAW_NO_BOOT) {
		run_schedule(run, HAPPENS_READY, a_while() / 2);
	}
	if (flaw == FLAW_NO_BOOT || flaw == FLAW_DIES) {
		plan_exit(run, flaw == FLAW_DIES ? MS(1500) : MS(100), EXIT_KIND_CODE, 1);
	} else if (trouble()) {
		plan_exit(run, a_while(), EXIT_KIND_CODE, chance(75));
	} else if (run->config.type == TYPE_ONESHOT) {
		plan_exit(run, a_while(), EXIT_KIND_CODE, 0);
	}
	if (run->config.shared->watchdog_us > 0) {
		run_schedule(run, HAPPENS_WATCHDOG, WATCHDOG_PING_US);
	}
}

void run_signal(struct run *run, int signal) {
	if (!run->launched) {
		run->exited = true;
		run->exit.kind = EXIT_KIND_UNKNOWN;
	} else if (signal != SIGCONT && !run->deaf) {
		bool handled = chance(70);
		plan_exit(run, a_while(), handled ? EXIT_KIND_CODE : EXIT_KIND_SIGNAL,
		          handled ? 0 : signal);
	}
}

void run_sweep(struct run *run, int signal) {
	if (signal != SIGKILL && chance(30)) {
		return;
	}
	usec_t delay = signal == SIGKILL ? DYING_US : a_while();
	if (run->launched && !run->unkillable) {
		plan_exit(run, delay, EXIT_KIND_SIGNAL, signal);
	}
	if (run->leftovers) {
		run_schedule(run, HAPPENS_LEFTOVERS_EXIT, delay);
	}
	if (run->hook_running) {
		run_schedule(run, HAPPENS_HOOK_EXIT, delay);
	}
}

void run_begin_hook(struct run *run) {
	if (!run->hook_begun && run_main_alive(run)) {
		run->hook_begun = run->hook_running = true;
		if (!trouble()) {
			run_schedule(run, HAPPENS_HOOK_EXIT, a_while());
		}
	}
}

void run_crash(struct run *run) {
	plan_exit(run, 0, EXIT_KIND_SIGNAL, SIGSEGV);
}

void run_disturb(struct run *run) {
	struct instance *instance = run->contact.instance;
	bool may_upgrade = run->model->may_upgrade;
	unsigned what = roll(10);
	if (!run->executed || run->exited) {
		return;
	}
	TRACE("%c:%u #%u is disturbed (%u)", SLOT_NAME(run->model), run->generation, what);
	if (what < 3) {
		plan_exit(run, 0, what == 0 ? EXIT_KIND_SIGNAL : EXIT_KIND_CODE,
		          what == 0 ? SIGSEGV : what == 1);
	} else if (what < 5) {
		run->sick = true;
	} else if (what == 5) {
		run->sick = true;
		core_unhealthy(instance, "it says that it is unwell");
	} else if (what == 6) {
		core_set_status(instance, "busy");
		core_extend_start(instance, a_while());
	} else if (what == 7) {
		run->model->may_upgrade = true;
		run->model->may_upgrade = core_recycle(instance, "it is old") || may_upgrade;
	} else if (what == 8) {
		if (run->config.type == TYPE_FORKING) {
			run_schedule(run, HAPPENS_FORK, 0);
		}
	} else {
		plan_exit(run, 2 * a_while(), EXIT_KIND_CODE, 0);
		core_stopping(instance);
	}
}

/* Nothing need ever end the start of one that hangs. */
void run_calm(struct run *run) {
	if (run->executed && !run->exited && !run->ready) {
		run_schedule(run, HAPPENS_READY, 0);
	}
	run->unkillable &= run->kill_us != 0;
	if (run->sick) {
		plan_exit(run, 0, EXIT_KIND_CODE, 1);
	}
}

static void happen(struct run *run, enum happening happening) {
	struct contact *contact = &run->contact;
	switch (happening) {
	case HAPPENS_EXEC:
		if (!run->exited) {
			execute(run);
		}
		break;
	case HAPPENS_FORK:
		contact->fork_news = run->forked && !run->exited;
		run->forked |= !run->exited;
		run->ready |= !run->exited && (run->config.ready.kind == CHECK_STARTED ||
		                               run->config.ready.kind == CHECK_DELAY);
		break;
	case HAPPENS_READY:
		run->ready |= !run->exited && run->config.type != TYPE_ONESHOT;
		break;
	case HAPPENS_EXIT:
		TRACE("%c:%u #%u exits (%u)", SLOT_NAME(run->model), run->generation,
		      run->exit.value);
		run->exited = true;
		break;
	case HAPPENS_LEFTOVERS_EXIT:
		run->leftovers = false;
		break;
	case HAPPENS_HOOK_EXIT:
		run->hook_running = false;
		break;
	case HAPPENS_PROBE_ANSWER:
		contact->probe_news = true;
		break;
	case HAPPENS_CONNECTION_END:
		contact->count_news = contact->counting;
		if (run->connections > 0 && --run->connections > 0) {
			run_schedule(run, happening, a_while());
		}
		break;
	default:
		if (!run->sick && !run->exited) {
			contact->watchdog_news = true;
			run_schedule(run, happening, WATCHDOG_PING_US);
		}
		break;
	}
}

static void advance(struct run *run) {
	while (run->next_us <= world.now_us) {
		run->next_us = USEC_NEVER;
		for (enum happening happening = 0; happening < HAPPENING_COUNT; happening++) {
			if (run->at_us[happening] <= world.now_us) {
				run->at_us[happening] = USEC_NEVER;
				happen(run, happening);
			}
			run->next_us = usec_min(run->next_us, run->at_us[happening]);
		}
	}
}

usec_t processes_advance(void) {
	usec_t next = USEC_NEVER;
	for_each_run (run) {
		advance(run);
		next = usec_min(next, run->next_us);
	}
	return next;
}

static unsigned reports;

/* True the first time that `fact` holds. */
static bool first(bool fact, bool *told) {
	bool news = fact && !*told;
	*told |= fact;
	reports += news;
	return news;
}

static bool take(bool *flag) {
	bool news = *flag;
	*flag = false;
	reports += news;
	return news;
}

static void report_life(struct run *run) {
	struct contact *contact = &run->contact;
	struct instance *instance = contact->instance;
	enum check_kind sign = run->config.ready.kind;
	if (first(run->executed && run->forked, &contact->told_start) ||
	    take(&contact->fork_news)) {
		core_started(instance, FAKE_PID);
	}
	if (first(run->ready && run->config.listen_count > 0, &contact->told_handoff)) {
		core_handoff(instance, run_relayed(run));
	}
	if (first(run->ready && (sign == CHECK_NOTIFY || sign == CHECK_FD), &contact->told_ready)) {
		core_ready(instance);
	}
	/* A test connection waits in the queue until the service takes it. */
	bool waits = sign == CHECK_ACCEPT && !run->ready;
	if (!waits && take(&contact->probe_news)) {
		core_probed(instance,
		            run->ready && !run->sick && !run->exited ? nullptr : "refused");
	}
	if (take(&contact->watchdog_news)) {
		core_watchdog(instance);
	}
}

static void report_end(struct run *run) {
	struct contact *contact = &run->contact;
	struct instance *instance = contact->instance;
	if (take(&contact->count_news)) {
		core_connections(instance, run->connections / 2, (run->connections + 1) / 2);
	}
	if (first(run->exited, &contact->told_exit)) {
		if (run->exec_fails && run->exit.kind == EXIT_KIND_CODE) {
			core_launch_failed(instance, run->exit.value, "no such program");
		} else {
			core_exited(instance, run->exit.kind, run->exit.value);
		}
	}
	if (first(contact->hook_asked && !run->hook_running, &contact->told_hook)) {
		core_hook_done(instance);
	}
	if (first(contact->sweeping && run_has_processes(run), &contact->told_lingering)) {
		core_lingering(instance);
	}
	if (first(contact->sweeping && !run_has_processes(run), &contact->told_gone)) {
		core_gone(instance);
	}
}

bool processes_report(void) {
	reports = 0;
	for_each_run (run) {
		advance(run);
		report_life(run);
		report_end(run);
	}
	return reports > 0;
}
