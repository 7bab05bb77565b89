#include "supervisor/spawning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/words.h"
#include "os/account.h"
#include "os/fd.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

constexpr size_t ENVIRONMENT_BYTES_MAX = (size_t)8 << 20;

void program_setenv(struct program *program, const char *format, ...) {
	va_list args;
	va_start(args, format);
	buf_vprintf(&program->variables, format, args);
	va_end(args);
	buf_add_char(&program->variables, '\0');
}

static void add_common_variables(struct program *program) {
	struct run *run = program->run;
	program_setenv(program, "LASTCALL_SERVICE=%s", program->config->name);
	program_setenv(program, "LASTCALL_INSTANCE=%u", program->slot->record.index);
	if (run == nullptr) {
		return;
	}
	program_setenv(program, "LASTCALL_GENERATION=%u", run->instance->record->generation);
	if (program->role != ROLE_HOOK) {
		program_setenv(program, "LASTCALL_GRACE=%" PRId64,
		               grace_seconds(program->config->grace_us));
	}
	if (run->record->relay_port != 0) {
		program_setenv(program, "PORT=%u", run->record->relay_port);
	}
	if (program->role != ROLE_FIRST && run_main(run) != nullptr) {
		program_setenv(program, "MAINPID=%d", run_main(run)->pid);
	}
}

static bool list_given(struct program *program) {
	const struct buf *text = &program->variables;
	bool complete = !text->failed;
	for (size_t at = 0; complete && at < text->length; at += strlen(text->data + at) + 1) {
		complete = strv_add(&program->given, text->data + at) == 0;
	}
	return complete;
}

/* What goes over the inherited variables, and under the service's own. */
static bool list_base(struct program *program) {
	const struct strv *account = &program->spec.account->variables;
	bool complete = true;
	for (size_t i = 0; complete && i < account->count; i++) {
		complete = strv_add(&program->base, account->items[i]) == 0;
	}
	if (complete && program->spec.directory != nullptr) {
		struct buf entry = {0};
		buf_printf(&entry, "PWD=%s", program->spec.directory);
		complete = strv_take(&program->base, buf_take(&entry)) == 0;
	}
	return complete;
}

static int build_env(struct program *program) {
	static const char *const none[] = {nullptr};
	const struct run *run = program->run;
	struct service_config config = *program->config;
	program->spec.directory = config.directory;
	add_common_variables(program);
	if (!list_given(program) || !list_base(program)) {
		return error_no_memory(&program->error);
	}
	const struct supervisor *supervisor = program->slot->service->core->host;
	struct env_layers layers = {supervisor->inherited, program->base.items,
	                            program->given.items};
	/* A hook or a probe must see what its instance saw, not what the files say by now. */
	if (run != nullptr && run->extras != nullptr && run->extras->environment.count > 0) {
		layers.account = run->extras->environment.items;
		config.env = config.env_files = none;
	}
	return env_build(&program->env, &config, &layers, &program->error);
}

static void remember(struct run *run, const char *entry) {
	if (strchr(entry, '=') != nullptr && !env_is_private(entry) &&
	    strv_add(&run->extras->environment, entry) < 0) {
		log_about(run, "out of memory: its hook and probes lack a variable");
	}
}

void command_recall_environment(struct run *run, pid_t pid) {
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	if (fd >= 0 && run->extras != nullptr && buf_read(&text, fd, ENVIRONMENT_BYTES_MAX) == 0) {
		for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1) {
			remember(run, text.data + at);
		}
	}
}

static void begin(struct program *program, const struct slot *slot,
                  const struct service_config *config) {
	*program = (struct program){.slot = slot, .config = config};
	program->result =
		account_find(config->user, config->group, &program->spec.account, &program->error);
}

/* Sets all three standard descriptors to /dev/null. */
static void silence(struct program *program) {
	static int nothing = -1;
	if (nothing < 0 && (nothing = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0) {
		program->result = error_system(&program->error, errno, "cannot open /dev/null");
	}
	for (int fd = 0; fd < FIRST_PASSED_FD; fd++) {
		program->spec.fds[fd] = nothing;
	}
}

void program_init(struct program *program, struct run *run, enum role role) {
	struct spawn_spec *spec = &program->spec;
	begin(program, run->instance->slot, run->instance->config);
	program->run = run;
	program->role = role;
	spec->fd_count = FIRST_PASSED_FD;
	spec->marker = run->record->marker;
	spec->id = &run->record->processes[role];
	if (program->config->argv != nullptr && role == ROLE_FIRST) {
		spec->keep_session = true;
		spec->take_terminal = terminal_is_ours();
	} else {
		silence(program);
	}
	if (program->result == 0 && role != ROLE_PROBE && run->capture != nullptr &&
	    (program->result = capture_child_fds(run->capture, &spec->fds[1], &program->error)) ==
	            0) {
		spec->lent = (uint64_t)(spec->fds[1] > 2) << 1 |
		             (uint64_t)(spec->fds[2] > 2 && spec->fds[2] != spec->fds[1]) << 2;
	}
}

void program_init_detached(struct program *program, const struct slot *slot,
                           const struct service_config *config) {
	struct spawn_spec *spec = &program->spec;
	begin(program, slot, config);
	silence(program);
	spec->fds[STDOUT_FILENO] = spec->fds[STDERR_FILENO] = STDERR_FILENO;
	spec->fd_count = FIRST_PASSED_FD;
}

void program_expand(struct program *program, const char *command) {
	struct spawn_spec *spec = &program->spec;
	if (program->result == 0) {
		program->result = build_env(program);
	}
	if (program->result == 0 && command != nullptr) {
		program->result =
			words_expand(command, &program->env, &program->words, &program->error);
	}
	spec->argv =
		command != nullptr ? program->words.items : (char *const *)program->config->argv;
	if (program->result == 0 && spec->argv == nullptr) {
		program->result = error_set(&program->error, EINVAL, "it has no command");
	}
	spec->envp = program->env.items;
	spec->search_path = env_get(&program->env, "PATH");
	spec->settings = program->config;
}

void program_finish(struct program *program) {
	spawn_spec_close(&program->spec);
	program->spec.lent = program->spec.cgroup_fd = 0;
	env_finish(&program->env);
	strv_finish(&program->given);
	strv_finish(&program->base);
	strv_finish(&program->words);
	buf_finish(&program->variables);
	buf_finish(&program->directory);
}

int command_expand_text(struct run *run, const char *text, struct buf *out, struct error *error) {
	[[gnu::cleanup(program_finish)]] struct program program;
	begin(&program, run->instance->slot, run->instance->config);
	program.run = run;
	program.role = ROLE_PROBE;
	if (strchr(text, '$') != nullptr && (program.result < 0 || build_env(&program) < 0)) {
		*error = program.error;
		return -EINVAL;
	}
	return words_expand_text(text, &program.env, out, error);
}

int program_spawn(struct program *program, struct child *child) {
	struct run *run = program->run;
	int result = program->result;
	if (result == 0) {
		result = spawn_start(&program->spec, &program->error);
		program->spec.lent = program->spec.cgroup_fd = 0;
	}
	if (result > 0) {
		child_watch(child, result);
	}
	bool could_change = result > 0 && run != nullptr && program->role == ROLE_FIRST &&
	                    run->extras != nullptr && program->config->env_files[0] != nullptr;
	for (size_t i = 0; could_change && i < program->env.count; i++) {
		remember(run, program->env.items[i]);
	}
	program_finish(program);
	return result < 0 ? result : 0;
}
