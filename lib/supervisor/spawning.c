#include "supervisor/spawning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/env.h"
#include "config/words.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"
#include "supervisor/terminal.h"

constexpr size_t ENVIRONMENT_BYTES_MAX = (size_t)8 << 20;

void variables_add(struct variables *variables, const char *format, ...) {
	va_list args;
	va_start(args, format);
	buf_vprintf(&variables->text, format, args);
	va_end(args);
	buf_add_char(&variables->text, '\0');
}

static void add_common(struct variables *variables, struct run *run, enum role role) {
	const struct instance *instance = run->instance;
	const struct service_config *config = instance->config;
	variables_add(variables, "LASTCALL_SERVICE=%s", config->name);
	variables_add(variables, "LASTCALL_INSTANCE=%u", instance->slot->record.index);
	variables_add(variables, "LASTCALL_GENERATION=%u", instance->record->generation);
	if (role != ROLE_HOOK) {
		variables_add(variables, "LASTCALL_GRACE=%" PRId64,
		              grace_seconds(config->grace_us));
	}
	if (run->record->relay_port != 0) {
		variables_add(variables, "PORT=%u", run->record->relay_port);
	}
	if (role != ROLE_FIRST && run_main(run) != nullptr) {
		variables_add(variables, "MAINPID=%d", run_main(run)->pid);
	}
	struct buf *text = &variables->text;
	size_t count = 0;
	for (size_t at = 0; !text->failed && at < text->length; at += strlen(text->data + at) + 1) {
		variables->items[count++] = text->data + at;
	}
	variables->items[count] = nullptr;
}

static int build_env(struct env *env, struct run *run, enum role role, struct variables *variables,
                     struct error *error) {
	static const char *const none[] = {nullptr};
	struct service_config config = *run->instance->config;
	const struct account *account = nullptr;
	add_common(variables, run, role);
	int result = account_find(config.user, config.group, &account, error);
	if (result < 0 || variables->text.failed) {
		return result < 0 ? result : error_no_memory(error);
	}
	struct env_layers layers = {supervisor_of(run->instance)->inherited,
	                            account->variables.items, variables->items};
	/* A hook or a probe must see what its instance saw, not what the files say by now. */
	if (run->extras != nullptr && run->extras->environment.count > 0) {
		layers.account = run->extras->environment.items;
		config.env = config.env_files = none;
	}
	return env_build(env, &config, &layers, error);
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

int command_expand_text(struct run *run, const char *text, struct buf *out, struct error *error) {
	struct variables variables = {0};
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	int result = strchr(text, '$') != nullptr
	                     ? build_env(&env, run, ROLE_PROBE, &variables, error)
	                     : 0;
	if (result == 0) {
		result = words_expand_text(text, &env, out, error);
	}
	buf_finish(&variables.text);
	return result;
}

int command_prepare(struct run *run, enum role role, struct spawn_spec *spec, struct error *error) {
	static int nothing = -1;
	const struct service_config *config = run->instance->config;
	bool wrapped = config->argv != nullptr && role == ROLE_FIRST;
	if (nothing < 0 && !wrapped && (nothing = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0) {
		return error_system(error, errno, "cannot open /dev/null");
	}
	*spec = (struct spawn_spec){
		.fds = {wrapped ? STDIN_FILENO : nothing, nothing, nothing},
		.fd_count = 3,
		.marker = run->record->marker,
		.keep_session = wrapped,
		.take_terminal = wrapped && terminal_is_ours(),
		.id = &run->record->processes[role],
		.data = run,
	};
	int result = account_find(config->user, config->group, &spec->account, error);
	if (result < 0 || role == ROLE_PROBE || run->capture == nullptr) {
		return result;
	}
	result = capture_child_fds(run->capture, &spec->fds[1], error);
	if (result == 0) {
		spec->lent = (uint64_t)(spec->fds[1] > 2) << 1 |
		             (uint64_t)(spec->fds[2] > 2 && spec->fds[2] != spec->fds[1]) << 2;
	}
	return result;
}

int command_spawn(struct run *run, enum role role, struct spawn_spec *spec, struct error *error) {
	int result = spawn_start(spec, error);
	if (result == 0) {
		child_watch(run_child(run, role), spec->id->pid);
	}
	return result;
}

int command_start(struct run *run, enum role role, const char *command, struct variables *variables,
                  struct spawn_spec *spec, struct error *error) {
	const struct service_config *config = run->instance->config;
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	int result = build_env(&env, run, role, variables, error);
	if (result == 0 && command != nullptr) {
		result = words_expand(command, &env, &words, error);
	}
	spec->argv = command != nullptr ? words.items : (char *const *)config->argv;
	if (result == 0 && spec->argv == nullptr) {
		result = error_set(error, EINVAL, "it has no command");
	}
	if (result < 0) {
		spawn_spec_close(spec);
	} else {
		spec->envp = env.items;
		spec->search_path = env_get(&env, "PATH");
		spec->directory = config->directory;
		spec->settings = config;
		result = command_spawn(run, role, spec, error);
	}
	bool could_change =
		role == ROLE_FIRST && run->extras != nullptr && config->env_files[0] != nullptr;
	for (size_t i = 0; result == 0 && could_change && i < env.count; i++) {
		remember(run, env.items[i]);
	}
	buf_finish(&variables->text);
	return result;
}
