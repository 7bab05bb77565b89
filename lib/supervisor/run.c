#include "supervisor/run.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "core/host.h"
#include "core/request.h"
#include "core/view.h"
#include "os/clock.h"
#include "os/fdstore.h"
#include "os/spawn.h"
#include "os/tree.h"
#include "supervisor/cgroup.h"
#include "supervisor/checks.h"
#include "supervisor/forking.h"
#include "supervisor/handoff.h"
#include "supervisor/hook.h"
#include "supervisor/listen.h"
#include "supervisor/logging.h"
#include "supervisor/notify.h"
#include "supervisor/relay.h"
#include "supervisor/rows.h"
#include "supervisor/supervisor.h"
#include "supervisor/sweep.h"
#include "supervisor/terminal.h"

bool run_owns(struct run *run, pid_t pid) {
	return pid == run->first.pid ||
	       run_of_process(supervisor_of(run->instance), pid,
	                      run->record->processes[ROLE_FIRST].born_from) == run;
}

struct helper *run_helper(struct run *run, enum role role) {
	return &run->extras->helpers[role - ROLE_HOOK];
}

struct child *run_child(struct run *run, enum role role) {
	if (role == ROLE_FIRST) {
		return &run->first;
	}
	if (run->extras == nullptr) {
		return nullptr;
	}
	return role == ROLE_NAMED ? &run->extras->named : &run_helper(run, role)->child;
}

static enum role main_role(const struct run *run) {
	return run->record->processes[ROLE_NAMED].pid != 0 ? ROLE_NAMED : ROLE_FIRST;
}

struct child *run_main(struct run *run) {
	struct child *child = run != nullptr ? run_child(run, main_role(run)) : nullptr;
	return child != nullptr && child->pid != 0 ? child : nullptr;
}

int run_name_main(struct run *run, pid_t pid) {
	struct child *child = run_child(run, ROLE_NAMED);
	struct process_id id = {0};
	int result = process_identify(&id, pid);
	if (result < 0 || child_watched(pid)) {
		return result < 0 ? result : -EEXIST;
	}
	struct supervisor *supervisor = supervisor_of(run->instance);
	/* The process that it replaces is no longer watched, and has to be found again. */
	supervisor->sweep.search.scanned_us = 0;
	child_forget(child);
	table_write(&supervisor->saved.rows, &run->record->processes[ROLE_NAMED], &id, sizeof(id));
	core_started(run->instance, pid);
	if (child_adopt(child, supervisor->loop, &id) < 0) {
		run_main_exited(run, WAIT_STATUS_UNKNOWN);
	}
	return 0;
}

void run_main_exited(struct run *run, int wait_status) {
	struct exit_status exit = exit_status_of(wait_status);
	signals_note_exit(supervisor_of(run->instance),
	                  exit.kind == EXIT_KIND_SIGNAL ? exit.value : 0);
	handoff_exited(run);
	cgroup_note_exit(run, wait_status);
	core_exited(run->instance, exit.kind, exit.value);
}

static void exited_as(struct run *run, enum role role, int wait_status) {
	struct supervisor *supervisor = supervisor_of(run->instance);
	supervisor->sweep.due = true;
	bool interrupted = supervisor->mode.transparent && supervisor->signals.had_terminal &&
	                   role == ROLE_FIRST && terminal_command_exited(run, wait_status);
	notify_drain(run);
	if (role == main_role(run) && run_main(run) == nullptr &&
	    !forking_exit_is_handover(run, role, wait_status)) {
		run_main_exited(run, wait_status);
	}
	if (interrupted) {
		core_shutdown(&supervisor->core, USEC_UNSET);
	}
}

static void first_exited(struct child *child, int wait_status) {
	exited_as(CONTAINER_OF(child, struct run, first), ROLE_FIRST, wait_status);
}

static void named_exited(struct child *child, int wait_status) {
	exited_as(CONTAINER_OF(child, struct run_extras, named)->run, ROLE_NAMED, wait_status);
}

static bool needs_extras(const struct service_config *config) {
	enum check_kind ready = config->ready.kind;
	return config->listen_count > 0 || config->shared->on_shutdown != nullptr ||
	       notify_wanted(config) || config->type == TYPE_FORKING ||
	       config->shared->health.kind != CHECK_NONE ||
	       (ready != CHECK_NONE && ready != CHECK_STARTED && ready != CHECK_DELAY);
}

int run_add_extras(struct run *run) {
	if (run->extras != nullptr) {
		return 0;
	}
	if ((run->extras = calloc(1, sizeof(*run->extras))) == nullptr) {
		return -ENOMEM;
	}
	struct supervisor *supervisor = supervisor_of(run->instance);
	run->extras->run = run;
	run->extras->named.exited = named_exited;
	helper_init(run_helper(run, ROLE_HOOK), supervisor, hook_ended, run);
	helper_init(run_helper(run, ROLE_PROBE), supervisor, probe_ended, run);
	helper_init(run_helper(run, ROLE_RELAY), supervisor, relay_ended, run);
	return 0;
}

int run_create(struct instance *instance, struct error *error) {
	struct run *run = malloc(sizeof(*run));
	if (run == nullptr) {
		return error_no_memory(error);
	}
	uint32_t instance_id = instance_id_of(instance);
	*run = (struct run){
		.first.exited = first_exited,
		.instance = instance,
		.adopted = !supervisor_of(instance)->sweep.gets_orphans,
		.record = &saved_row(&supervisor_of(instance)->saved, instance_id / 2)
	                           ->runs[instance_id % 2],
	};
	if (needs_extras(instance->config) && run_add_extras(run) < 0) {
		free(run);
		return error_no_memory(error);
	}
	instance->host = run;
	return 0;
}

void run_free(struct run *run) {
	struct run_extras *extras = run->extras;
	struct ev_loop *loop = supervisor_of(run->instance)->loop;
	spawn_disown(run);
	child_forget(&run->first);
	if (extras != nullptr) {
		checks_stop(run);
		child_forget(&extras->named);
		for (size_t i = 0; i < COUNT_OF(extras->helpers); i++) {
			helper_forget(&extras->helpers[i]);
		}
		ev_io_stop(loop, &extras->notify.socket);
		ev_io_stop(loop, &extras->notify.pipe);
		ev_timer_stop(loop, &extras->forking.search);
		strv_finish(&extras->environment);
		free(extras);
	}
	sweep_forget(run);
	run->instance->host = nullptr;
	free(run);
}

void host_release(struct instance *instance) {
	struct run *run = instance->host;
	if (run != nullptr) {
		struct run_record *record = run->record;
		listen_release(instance);
		cgroup_remove(run);
		if (run->capture != nullptr) {
			capture_close(run->capture);
		}
		run_free(run);
		fdstore_close(&record->notify);
		fdstore_close(&record->ready);
		memset(record->processes, 0, sizeof(record->processes));
		record->relay_port = 0;
		__atomic_store_n(&record->marker, 0, __ATOMIC_RELEASE);
	}
}

int run_grace_left_ms(const struct run *run) {
	const struct instance *instance = run->instance;
	usec_t left = instance_step(instance) > 0 ? instance->record->deadline_us - clock_now()
	                                          : instance->config->shared->grace_us;
	return left > 0 ? (int)usec_min(left / USEC_PER_MS, INT_MAX) : 0;
}

void run_note_signal(struct run *run, pid_t pid, int result) {
	if (result == -EPERM && !run->instance->signal_denied) {
		core_signal_denied(run->instance);
		log_about(run,
		          "lastcall is not permitted to signal pid %d: it runs as another user, "
		          "and lastcall lacks CAP_KILL",
		          pid);
	}
}

void host_signal(struct instance *instance, int signal) {
	struct run *run = instance->host;
	struct child *child = run_main(run);
	if (child == nullptr) {
		if (instance_step(instance) > 0) {
			core_exited(instance, EXIT_KIND_UNKNOWN, 0);
		}
		return;
	}
	/* Its descendants are noted while they can still be found under it. */
	if (instance_step(instance) > 0 && signal != SIGCONT && marks_may_fail(run)) {
		[[gnu::cleanup(buf_finish)]] struct buf family = {};
		pids_add(&family, child->pid);
		members_add_descendants(run, &family);
	}
	run_note_signal(run, child->pid, child_signal(child, signal, run_grace_left_ms(run)));
}
