#include "supervisor/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/host.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/spawn.h"
#include "supervisor/cgroup.h"
#include "supervisor/handoff.h"
#include "supervisor/listen.h"
#include "supervisor/notify.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

bool host_can_launch(struct core *core) {
	return spawn_has_room();
}

struct capture_spec capture_spec_of(const struct instance *instance) {
	const struct account *account = nullptr;
	struct error reported_by_the_launch;
	bool known = account_find(instance->config->shared->user, instance->config->shared->group,
	                          &account, &reported_by_the_launch) == 0;
	return (struct capture_spec){
		.instance_id = instance_id_of(instance),
		.service = instance->config,
		.instance = instance->slot->record->index,
		.generation = instance->record->generation,
		.uid = known ? account->uid : (uid_t)-1,
	};
}

static void pass_listeners(struct run *run, struct program *program) {
	const struct service_config *config = run->instance->config;
	const struct supervisor *supervisor = supervisor_of(run->instance);
	size_t count = 0;
	const char *names = nullptr;
	if (config->listen_count > 0) {
		count = handoff_fds(run, &program->spec.fds[FIRST_PASSED_FD]);
		program->spec.fd_count += (int)count;
	} else if (supervisor->mode.transparent) {
		count = (size_t)supervisor->passed;
		names = getenv("LISTEN_FDNAMES");
	}
	if (count == 0) {
		return;
	}
	program_setenv(program, "LISTEN_FDS=%zu", count);
	program_setenv(program, SPAWN_LISTEN_PID);
	if (names != nullptr) {
		program_setenv(program, "LISTEN_FDNAMES=%s", names);
	} else if (config->listen_count > 0) {
		buf_add_text(&program->variables, "LISTEN_FDNAMES=");
		for (size_t i = 1; i < count; i++) {
			buf_printf(&program->variables, "%s:", config->name);
		}
		program_setenv(program, "%s", config->name);
	}
}

/* A copy of ours would keep clients waiting once the command has closed its own. */
static void let_go_of_passed(struct supervisor *supervisor, const struct service_config *config) {
	bool needed_again = config->restart != RESTART_NEVER || supervisor->socket != nullptr ||
	                    config->shared->schedule != nullptr ||
	                    config->shared->recycle_memory != 0 ||
	                    config->shared->recycle_age_us != 0;
	if (supervisor->mode.transparent && config->listen_count == 0 && !needed_again) {
		for (; supervisor->passed > 0; supervisor->passed--) {
			close(FIRST_PASSED_FD + supervisor->passed - 1);
		}
	}
}

static int pass_ready_pipe(struct run *run, struct spawn_spec *spec, struct error *error) {
	int fd = fdstore_pipe(&run->record->ready);
	if (fd < 0 || (fd = fdstore_pipe_writer(&run->record->ready)) < 0) {
		return error_system(error, -fd, "cannot make the pipe for `ready = fd`");
	}
	spawn_spec_lend(spec, run->instance->config->ready.fd, fd);
	return 0;
}

/* A pipe that is open both ways needs no writer, so it never ends, whatever becomes of us. */
static int pass_open_stdin(struct spawn_spec *spec, struct error *error) {
	int ends[2];
	int fd = pipe2(ends, O_CLOEXEC);
	if (fd == 0) {
		char path[32];
		snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
		fd = open(path, O_RDWR | O_CLOEXEC);
		fd_close(&ends[0]);
		fd_close(&ends[1]);
	}
	if (fd < 0) {
		return error_system(error, errno, "cannot make the pipe for `stdin = open`");
	}
	(void)!fchown(fd, spec->account->uid, (gid_t)-1);
	spawn_spec_lend(spec, STDIN_FILENO, fd);
	return 0;
}

static bool number_taken(const struct spawn_spec *spec, int number) {
	return (number < spec->fd_count && spec->fds[number] >= 0) ||
	       (spec->transparent && fcntl(number, F_GETFD) == 0);
}

/* They go high, out of the way of a script's `exec 3>file`. */
static void pass_spare_readers(struct run *run, struct spawn_spec *spec) {
	int fds[2];
	size_t count = run->capture != nullptr ? capture_spare_readers(run->capture, fds) : 0;
	int number = count > 0 ? spawn_highest_number() : 0;
	for (size_t i = 0; i < count; i++) {
		while (number >= FIRST_PASSED_FD && number_taken(spec, number)) {
			number--;
		}
		if (number >= FIRST_PASSED_FD) {
			spawn_spec_lend(spec, number, fds[i]);
		} else {
			close(fds[i]);
		}
	}
}

static void on_spawned(void *data, const struct spawn_failure *failure) {
	struct run *run = data;
	if (failure != nullptr) {
		core_launch_failed(run->instance, failure->exit_code, failure->error.text);
	} else if (run->instance->config->type != TYPE_FORKING && run_main(run) != nullptr) {
		core_started(run->instance, run_main(run)->pid);
		if (supervisor_of(run->instance)->mode.transparent) {
			terminal_command_started(run);
		}
	}
}

static int spawn_main(struct run *run, struct error *error) {
	const struct service_config *config = run->instance->config;
	struct program program;
	program_init(&program, run, ROLE_FIRST);
	pass_listeners(run, &program);
	if (program.result == 0 && config->ready.kind == CHECK_FD) {
		program.result = pass_ready_pipe(run, &program.spec, &program.error);
	}
	if (program.result == 0 && config->stdin_mode == STDIN_OPEN) {
		program.result = pass_open_stdin(&program.spec, &program.error);
	}
	pass_spare_readers(run, &program.spec);
	if (program.result == 0) {
		program.result = cgroup_open(run, &program.spec.cgroup_fd, &program.error);
	}
	notify_add_variables(run, &program);
	if (config->stop_signal != SIGTERM) {
		program_setenv(&program, "LASTCALL_STOP_SIGNAL=%d", config->stop_signal);
	}
	notify_listen(run);
	program_expand(&program, config->command);
	program.spec.done = on_spawned;
	program.spec.data = run;
	int result = program_spawn(&program, &run->first);
	if (result < 0) {
		*error = program.error;
	}
	let_go_of_passed(supervisor_of(run->instance), config);
	return result;
}

/* Users and groups are looked up for each start, but once for a batch of them. */
static void refresh_accounts(const struct core *core) {
	static bool in_batch;
	if (!in_batch) {
		accounts_forget();
	}
	in_batch = !list_empty(&core->launch_queue);
}

int host_launch(struct instance *instance, struct error *error) {
	refresh_accounts(instance->slot->service->core);
	int result = instance->host == nullptr ? run_create(instance, error) : 0;
	struct run *run = instance->host;
	if (result < 0 || run->record->processes[ROLE_FIRST].pid != 0) {
		return result;
	}
	run->record->marker = marker_for(instance_id_of(instance));
	result = listen_open(instance->slot, instance_id_of(instance) % 2, error);
	if (result == 0 && run->capture == nullptr) {
		struct capture_spec spec = capture_spec_of(instance);
		result = capture_open(&run->capture, supervisor_of(instance)->logger, &spec, error);
	}
	if (result == 0) {
		result = handoff_prepare(run, error);
	}
	if (result == 0 && notify_wanted(instance->config)) {
		result = notify_open(run, error);
	}
	return result < 0 ? result : spawn_main(run, error);
}
