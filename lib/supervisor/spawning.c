#include "supervisor/spawning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/keys.h"
#include "config/release.h"
#include "config/words.h"
#include "os/account.h"
#include "os/inspect.h"
#include "os/signals.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

void program_setenv(struct program *program, const char *format, ...) {
	va_list args;
	va_start(args, format);
	buf_vprintf(&program->variables, format, args);
	va_end(args);
	buf_add_char(&program->variables, '\0');
}

/* For a detached one: that of the slot's current instance, and 0 if that is yet to get one. */
static void add_port(struct program *program) {
	const struct instance *current = program->slot->instances[program->slot->record->current];
	const struct run *run = program->run != nullptr ? program->run
	                        : current != nullptr    ? current->host
	                                                : nullptr;
	unsigned port = run != nullptr ? run->record->relay_port : 0;
	if (port != 0 || (program->run == nullptr && program->config->listen_count > 0 &&
	                  program->config->handoff != HANDOFF_SOCKET)) {
		program_setenv(program, "PORT=%u", port);
	}
}

static void add_common_variables(struct program *program) {
	struct run *run = program->run;
	const struct slot_record *slot = program->slot->record;
	program_setenv(program, "LASTCALL_SERVICE=%s", program->config->name);
	program_setenv(program, "LASTCALL_INSTANCE=%u", slot->index);
	program_setenv(program, "LASTCALL_GENERATION=%u",
	               run != nullptr ? run->instance->record->generation : slot->generation);
	if (program->role != ROLE_HOOK && program->config->shared->grace_us != USEC_NEVER) {
		program_setenv(program, "LASTCALL_GRACE=%" PRId64,
		               grace_seconds(program->config->shared->grace_us));
	}
	add_port(program);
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
	const char *term = program->config->tty ? getenv("TERM") : "";
	if (complete && (term == nullptr || strcmp(term, "dumb") == 0)) {
		complete = strv_add(&program->base, "TERM=xterm-256color") == 0;
	}
	if (complete && program->spec.directory != nullptr) {
		struct buf entry = {0};
		buf_printf(&entry, "PWD=%s", program->spec.directory);
		complete = strv_take(&program->base, buf_take(&entry)) == 0;
	}
	return complete;
}

static int build_env(struct program *program) {
	const struct run *run = program->run;
	struct service_config config = *program->config;
	struct service_shared shared = *config.shared;
	config.shared = &shared;
	if (config.shared->directory != nullptr &&
	    (program->spec.directory = release_path(program->config, config.shared->directory,
	                                            &program->directory)) == nullptr) {
		return error_no_memory(&program->error);
	}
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
		shared.env = shared.env_files = no_texts;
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
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	if (run->extras != nullptr) {
		inspect_environment(pid, &text);
	}
	for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1) {
		remember(run, text.data + at);
	}
}

static void begin(struct program *program, const struct slot *slot,
                  const struct service_config *config) {
	*program = (struct program){.slot = slot, .config = config};
	program->result = account_find(config->shared->user, config->shared->group,
	                               &program->spec.account, &program->error);
}

/* An empty root has no /dev/null. A pipe with no writer reads the same. */
static int open_nothing(void) {
	int ends[2] = {open("/dev/null", O_RDWR | O_CLOEXEC), -1};
	if (ends[0] < 0 && errno == ENOENT && pipe2(ends, O_CLOEXEC) == 0) {
		close(ends[1]);
	}
	return ends[0];
}

/* Sets all three standard descriptors to /dev/null. */
static void silence(struct program *program) {
	static int nothing = -1;
	if (nothing < 0 && (nothing = open_nothing()) < 0) {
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
	marks_apply(program);
	spec->id = &run->record->processes[role];
	const struct supervisor *supervisor = supervisor_of(run->instance);
	spec->transparent = supervisor->mode.transparent && role == ROLE_FIRST;
	bool keeps_stdin = spec->transparent && !service_has(program->config, KEY_STDIN);
	if (!keeps_stdin) {
		silence(program);
	}
	if (spec->transparent) {
		spec->take_terminal = keeps_stdin && terminal_is_ours();
		/* After a reexec the mask that we came with is our own. */
		spec->blocked = supervisor->handover.happened ? 0 : signals_given().blocked;
		spec->ignored = signals_given().ignored;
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

/* A path through a link that has since moved leads to the folder of the instance's own release. */
static int follow_release(struct program *program) {
	for (size_t i = 0; i < program->words.count; i++) {
		[[gnu::cleanup(buf_finish)]] struct buf scratch = {};
		char *word = program->words.items[i];
		const char *pinned = release_path(program->config, word, &scratch);
		if (pinned == nullptr) {
			return -ENOMEM;
		}
		if (pinned != word) {
			program->words.items[i] = buf_take(&scratch);
			free(word);
		}
	}
	return release_paths(program->config, program->env.items, &program->env.owned);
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
	const char *const *wrapped = command == nullptr ? program->config->argv : nullptr;
	for (; program->result == 0 && wrapped != nullptr && *wrapped != nullptr; wrapped++) {
		if (strv_add(&program->words, *wrapped) < 0) {
			program->result = error_no_memory(&program->error);
		}
	}
	if (program->result == 0 && program->words.count == 0) {
		program->result = error_set(&program->error, EINVAL, "it has no command");
	}
	if (program->result == 0 && follow_release(program) < 0) {
		program->result = error_no_memory(&program->error);
	}
	spec->argv = program->words.items;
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
	                    run->extras != nullptr &&
	                    program->config->shared->env_files[0] != nullptr;
	for (size_t i = 0; could_change && i < program->env.count; i++) {
		remember(run, program->env.items[i]);
	}
	program_finish(program);
	return result < 0 ? result : 0;
}
