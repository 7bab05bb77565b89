#include "supervisor/launch.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "core/host.h"
#include "net/listeners.h"
#include "os/account.h"
#include "os/spawn.h"
#include "supervisor/handoff.h"
#include "supervisor/listen.h"
#include "supervisor/notify.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/spawning.h"
#include "supervisor/supervisor.h"

bool host_can_launch(struct core *core) {
	return spawn_has_room();
}

struct capture_spec capture_spec_of(const struct instance *instance) {
	const struct account *account = nullptr;
	struct error reported_by_the_launch;
	bool known = account_find(instance->config->user, instance->config->group, &account,
	                          &reported_by_the_launch) == 0;
	return (struct capture_spec){
		.instance_id = instance_id_of(instance),
		.service = instance->config,
		.instance = instance->slot->record.index,
		.generation = instance->record->generation,
		.uid = known ? account->uid : (uid_t)-1,
	};
}

static void pass_listeners(struct run *run, struct program *program) {
	struct spawn_spec *spec = &program->spec;
	const struct instance *instance = run->instance;
	const struct service_config *config = instance->config;
	const struct supervisor *supervisor = supervisor_of(instance);
	int *fds = &spec->fds[FIRST_PASSED_FD];
	size_t count = 0;
	const char *names = nullptr;
	if (config->listen_count > 0) {
		count = handoff_fds(run, fds);
	} else if (supervisor->wrapper) {
		count = listeners_inherited_fds(supervisor->listeners, fds);
		names = getenv("LISTEN_FDNAMES");
	}
	if (count == 0) {
		return;
	}
	spec->fd_count += (int)count;
	program_setenv(program, "LISTEN_FDS=%zu", count);
	program_setenv(program, SPAWN_LISTEN_PID);
	buf_add_text(&program->variables, "LISTEN_FDNAMES=");
	for (size_t i = 1; names == nullptr && i < count; i++) {
		buf_printf(&program->variables, "%s:", config->name);
	}
	program_setenv(program, "%s", names != nullptr ? names : config->name);
}

static int pass_ready_pipe(struct run *run, struct spawn_spec *spec, struct error *error) {
	int number = run->instance->config->ready.fd;
	int fd = fdstore_pipe(&run->record->ready);
	if (fd < 0 || (fd = fdstore_pipe_writer(&run->record->ready)) < 0) {
		return error_system(error, -fd, "cannot make the pipe for `ready = fd`");
	}
	while (spec->fd_count <= number) {
		spec->fds[spec->fd_count++] = -1;
	}
	spec->fds[number] = fd;
	spec->lent |= UINT64_C(1) << number;
	return 0;
}

static void on_spawned(void *data, const struct spawn_failure *failure) {
	struct run *run = data;
	if (failure != nullptr) {
		core_launch_failed(run->instance, failure->exit_code, failure->error.text);
	} else if (run->instance->config->type != TYPE_FORKING && run_main(run) != nullptr) {
		core_started(run->instance, run_main(run)->pid);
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
	if (notify_wanted(config)) {
		program_setenv(&program, "NOTIFY_SOCKET=%s", notify_name_of(run).text);
	}
	if (config->watchdog_us > 0) {
		program_setenv(&program, "WATCHDOG_USEC=%" PRId64, config->watchdog_us);
	}
	if (config->stop_signal != SIGTERM) {
		program_setenv(&program, "LASTCALL_STOP_SIGNAL=%d", config->stop_signal);
	}
	notify_listen(run);
	program_expand(&program, config->command);
	program.spec.done = on_spawned;
	program.spec.data = run;
	int result = program_spawn(&program, &run->first.child);
	if (result < 0) {
		*error = program.error;
	}
	return result;
}

int host_launch(struct instance *instance, struct error *error) {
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
