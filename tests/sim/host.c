/* core/host.h over the fake world. The supervisor may die on entering any of these calls. */
#include <errno.h>
#include <signal.h>

#include "sim.h"

constexpr int CALLS_PER_TURN_MAX = 100000;

static void enter(void) {
	REQUIRE(++world.calls_this_turn < CALLS_PER_TURN_MAX, nullptr, "the core does not spin");
	if (world.calls_until_crash > 0 && --world.calls_until_crash == 0) {
		longjmp(world.crash, 1);
	}
}

static struct model *model_of(const struct slot *slot) {
	return CONTAINER_OF(slot->record, struct model, in_place);
}

static struct run *enter_for(struct instance *instance, const char *action) {
	enter();
	struct model *model = model_of(instance->slot);
	struct run *run = &model->runs[instance->record - instance->slot->record->instances];
	REQUIRE(run->model != nullptr && run->generation == instance->record->generation, model,
	        "a record is saved before its action");
	TRACE("%c:%u #%u <- %s", SLOT_NAME(model), run->generation, action);
	return run;
}

usec_t host_now(struct core *core) {
	enter();
	return world.now_us;
}

usec_t host_wall_time(struct core *core) {
	return host_now(core);
}

void host_schedule_changed(struct slot *slot) {
	enter();
}

bool host_can_share(struct core *core, const struct service_config *config) {
	return true;
}

void host_last_output(const struct instance *instance, struct buf *text) {
	enter();
	buf_add_text(text, "its last words\n");
}

int host_reserve(struct core *core, size_t count, struct error *error) {
	enter();
	return count > 0 && trouble() && chance(10) ? error_set(error, ENOSPC, "no room") : 0;
}

const struct slot_record *host_slot_added(struct slot *slot) {
	enter();
	struct service *service = slot->service;
	struct model *model =
		&world.models[service_number(service) * INSTANCES_MAX + service->slot_count - 1];
	model->slot = slot;
	return &model->in_place;
}

void host_slot_removed(struct slot *slot) {
	enter();
	struct model *model = model_of(slot);
	REQUIRE(run_from(model, 0) == nullptr, model, "no process is forgotten");
	model->slot = nullptr;
	model->saved = false;
	model->record = model->in_place = (struct slot_record){};
}

static void save(struct model *model) {
	const struct slot *slot = model->slot;
	const struct slot_record *record = slot->record;
	TRACE("%c:%u saved: wanted=%d outcome=%d deploy=%u/%d order=%d upgrade=%d queued=%d "
	      "current=%d, #%u phase %d, #%u phase "
	      "%d",
	      SLOT_NAME(model), record->wanted, record->outcome, record->deploy,
	      record->deploy_stage, record->stop_reason, record->upgrade, record->upgrade_queued,
	      record->current, record->instances[0].generation, record->instances[0].phase,
	      record->instances[1].generation, record->instances[1].phase);
	check_save(model, slot);
	world.changed_us = world.now_us;
	model->saved = true;
	model->record = *record;
	model->latest = *settings_of(slot->service->config);
	model->own = *settings_of(slot->config);
	model->previous =
		slot->previous != nullptr ? *settings_of(slot->previous) : (struct settings){};
	model->pending =
		slot->pending != nullptr ? *settings_of(slot->pending) : (struct settings){};
	model->rejected =
		slot->rejected != nullptr ? *settings_of(slot->rejected) : (struct settings){};
	for_each_run_of (run, model) {
		model->started_with[run - model->runs] =
			*settings_of(run->contact.instance->config);
	}
}

static bool changed(const struct model *model) {
	return memcmp(&model->in_place, &model->record, sizeof(model->record)) != 0;
}

static void check_unchanged(struct model *model) {
	REQUIRE(model == world.edited || !changed(model), model,
	        "a record changes only in an edit");
}

struct slot_record *host_edit_slot(struct slot *slot) {
	struct model *model = model_of(slot);
	check_unchanged(model);
	if (world.edited != nullptr && world.edited != model && changed(world.edited)) {
		save(world.edited);
	}
	world.edited = model;
	return &model->in_place;
}

void host_save_slot(struct slot *slot) {
	enter();
	host_edit_slot(slot);
	save(world.edited);
	world.edited = nullptr;
}

void host_save_core(struct core *core) {
	enter();
	if (world.record.shutting_down && !core->record.shutting_down) {
		world.shutdown_asked = world.killed_in_shutdown = false;
	}
	world.record = core->record;
	if (world.record.shutting_down) {
		note_shutdown();
	}
}

bool host_can_launch(struct core *core) {
	unsigned under_way = 0;
	for_each_run (run) {
		under_way += run_main_alive(run) && !run->executed;
	}
	return under_way < world.launch_budget;
}

int host_launch(struct instance *instance, struct error *error) {
	struct run *run = enter_for(instance, "launch");
	if (run->launched) {
		return 0;
	}
	if (instance->config->command == nullptr || (trouble() && chance(20))) {
		run->exited = run->contact.told_exit = true;
		run->exit = (struct exit_status){.kind = EXIT_KIND_CODE, .value = RESULT_FAILED};
		return error_set(error, EAGAIN, "cannot fork");
	}
	run_launch(run);
	return 0;
}

void host_set_listen_state(struct slot *slot, unsigned position, enum listen_state listen_state) {
	enter();
	struct model *model = model_of(slot);
	TRACE("%c:%u listener %u is %d", SLOT_NAME(model), position, listen_state);
	REQUIRE(listen_state != LISTEN_CLOSED || model->runs[position].model == nullptr, model,
	        "a listener is not closed under its instance");
	REQUIRE(model->listen_states[position] != LISTEN_DRAINING ||
	                listen_state == LISTEN_DRAINING || listen_state == LISTEN_CLOSED,
	        model, "a draining listener never accepts again");
	model->listen_states[position] = listen_state;
}

void host_probe(struct instance *instance, const struct check *check) {
	struct run *run = enter_for(instance, "probe");
	if (!run->ready && check->kind != CHECK_ACCEPT && chance(10)) {
		core_probed(instance, "cannot connect");
	} else if (!run->sick || check->kind == CHECK_ACCEPT || chance(50)) {
		/* Slow refusals keep a start that hangs from costing thousands of probes. */
		run_schedule(run, HAPPENS_PROBE_ANSWER, run->ready ? MS(1) : MS(400));
	}
}

void host_drain(struct instance *instance) {
	struct run *run = enter_for(instance, "count connections");
	run->contact.counting = run->contact.count_news = true;
	if (!trouble()) {
		run_schedule(run, HAPPENS_CONNECTION_END, a_while());
	}
}

void host_cancel(struct instance *instance) {
	struct run *run = enter_for(instance, "cancel");
	run->contact.counting = run->contact.count_news = run->contact.probe_news = false;
	run->at_us[HAPPENS_PROBE_ANSWER] = USEC_NEVER;
}

void host_run_hook(struct instance *instance) {
	struct run *run = enter_for(instance, "hook");
	REQUIRE(run->stop_us != 0 && !run->contact.hook_asked, run->model,
	        "a stop runs its hook once");
	run->contact.hook_asked = true;
	run_begin_hook(run);
	if (!run->hook_running && chance(50)) {
		run->contact.told_hook = true;
		core_hook_done(instance);
	}
}

void host_signal(struct instance *instance, int signal) {
	struct run *run = enter_for(instance, signal == SIGTERM   ? "stop signal"
	                                      : signal == SIGCONT ? "SIGCONT"
	                                                          : "drain signal");
	check_signal(run, signal);
	run_signal(run, signal);
	if (!run->launched && chance(50)) {
		run->contact.told_exit = true;
		core_exited(instance, EXIT_KIND_UNKNOWN, 0);
	}
}

void host_signal_all(struct instance *instance, int signal) {
	host_signal(instance, signal);
}

/* A relay passes a request each millisecond while the run is ready. */
bool host_traffic(const struct instance *instance, struct traffic *counts) {
	enter();
	const struct run *run =
		&model_of(instance->slot)
			 ->runs[instance->record - instance->slot->record->instances];
	counts->requests =
		run->counted_ready ? (uint64_t)((world.now_us - run->ready_us) / MS(1)) : 0;
	counts->errors = flaw_of(run) == FLAW_ERRORS ? counts->requests : 0;
	return run_relayed(run);
}

void host_sweep(struct instance *instance, int signal) {
	struct run *run = enter_for(instance, signal == SIGKILL ? "kill all" : "sweep");
	check_sweep(run, signal);
	run->contact.sweeping = true;
	run_sweep(run, signal);
	if (!run->launched && chance(50)) {
		core_gone(instance);
	}
}

void host_release(struct instance *instance) {
	enter();
}

void host_event(const struct event *event) {
	enter();
	TRACE("%c:%u is %s: %s", SLOT_NAME(model_of(event->slot)), state_name(event->state),
	      event->reason);
}

void host_shutting_down(struct core *core, const char *reason) {
	enter();
	TRACE("shutting down: %s", reason);
}

static struct service_config *restore_release(struct model *model, const struct settings *settings,
                                              uint64_t id) {
	REQUIRE(id == settings->config.release, model,
	        "a record names the releases that its slot has");
	return id != 0 ? settings_restore(settings) : nullptr;
}

static void restore_slot(struct model *model, struct service_config *latest) {
	const struct slot_record *record = &model->record;
	struct saved_slot saved = {
		.record = &model->in_place,
		.latest = latest,
		.own = restore_release(model, &model->own, record->fingerprint),
		.previous = restore_release(model, &model->previous, record->previous),
		.pending = restore_release(model, &model->pending, record->pending),
		.rejected = restore_release(model, &model->rejected, record->rejected),
	};
	for_each_run_of (run, model) {
		ptrdiff_t position = run - model->runs;
		saved.instances[position] =
			restore_release(model, &model->started_with[position],
		                        record->instances[position].fingerprint);
	}
	REQUIRE(core_restore(&world.core, &saved, &model->slot) == 0, model,
	        "saved state can be restored");
	service_config_unref(saved.own);
	service_config_unref(saved.previous);
	service_config_unref(saved.pending);
	service_config_unref(saved.rejected);
	service_config_unref(saved.instances[0]);
	service_config_unref(saved.instances[1]);
}

static void meet_again(struct run *run, bool keeper_lost) {
	ptrdiff_t position = run - run->model->runs;
	run->contact = (struct contact){.instance = run->model->slot->instances[position]};
	run->at_us[HAPPENS_PROBE_ANSWER] = USEC_NEVER;
	run->stranded |= keeper_lost && run->launched;
	if (!run->launched && (run->stop_us != 0 || run->exited)) {
		run->exited = true;
		run->exit.kind = EXIT_KIND_UNKNOWN;
	}
	if (run->exited) {
		run->contact.told_start = chance(50);
		run->exit.kind = chance(70) ? EXIT_KIND_UNKNOWN : run->exit.kind;
	}
	if (run->stranded) {
		core_stranded(run->contact.instance);
	}
}

void host_recover(void) {
	bool keeper_lost = !world.calm && chance(10);
	TRACE("a supervisor starts%s", keeper_lost ? ", without the keeper" : "");
	core_init(&world.core, nullptr);
	for_each_model(model) {
		check_unchanged(model);
		model->in_place = model->record;
	}
	world.edited = nullptr;
	for_each_model(model) {
		model->slot = nullptr;
		if (model->saved) {
			struct service_config *latest = settings_restore(&model->latest);
			restore_slot(model, latest);
			service_config_unref(latest);
		}
	}
	core_restore_record(&world.core, &world.record);
	for_each_run (run) {
		meet_again(run, keeper_lost);
	}
	processes_report();
}
