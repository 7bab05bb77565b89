/* The keys of one [program:x] or [fcgi-program:x], with supervisord's defaults where ours differ.
 */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "import/quote.h"
#include "import/supervisord.h"

constexpr usec_t SECONDS_MAX = DURATION_MAX / USEC_PER_SEC;
/* More tries than this is how people write "for ever". */
constexpr int RETRIES_MAX = 100000;

static struct job *job_of(struct program *program) {
	return program->scope.conf->outline->job;
}

static struct item *take(struct program *program, const char *key) {
	return conf_take(program->scope.conf, program->section, key);
}

/* The program finds its socket on stdin, where lastcall passes it as descriptor 3. */
static const char *import_socket(struct program *program, const char *command) {
	struct scope *scope = &program->scope;
	struct job *job = job_of(program);
	struct item *item = take(program, "socket");
	const char *url = scope_expand(scope, item, "");
	const char *path = after_prefix(url, "unix://");
	const char *address = path != nullptr ? path : after_prefix(url, "tcp://");
	if (address == nullptr || address[0] == '\0') {
		job_fail(job, item != nullptr ? item : program->section->header,
		         "expected socket=tcp://HOST:PORT or socket=unix:///PATH");
		return command;
	}
	block_set(scope->block, item, "listen", quote_value(job, address));
	block_set(scope->block, item, "handoff", "socket");
	struct item *mode = take(program, "socket_mode");
	if (path != nullptr) {
		block_set(scope->block, mode != nullptr ? mode : item, "listen_mode",
		          quote_value(job, scope_expand(scope, mode, "0700")));
	}
	return job_printf(job, "sh -c 'exec \"$0\" \"$@\" <&3' %s", command);
}

/* supervisord sets these for every program. They are kept for a command that names them. */
static void import_own_variables(struct program *program, struct item *command,
                                 const struct pairs *env) {
	struct scope *scope = &program->scope;
	struct job *job = job_of(program);
	const char *names[] = {"SUPERVISOR_ENABLED", "SUPERVISOR_GROUP_NAME",
	                       "SUPERVISOR_PROCESS_NAME"};
	const char *values[] = {"1", scope->group_name, nullptr};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (strstr(command->value, names[i]) == nullptr ||
		    pairs_find(env, names[i]) != nullptr) {
			continue;
		}
		scope->in_launch_value = true;
		const char *value = values[i] != nullptr
		                            ? values[i]
		                            : scope_expand(scope, take(program, "process_name"),
		                                           scope->program_name);
		scope->in_launch_value = false;
		block_set(scope->block, command, "env", quote_env(job, names[i], value));
	}
}

static void import_command(struct program *program) {
	struct scope *scope = &program->scope;
	struct item *item = take(program, "command");
	if (item == nullptr) {
		job_fail(job_of(program), program->section->header, "%s has no command",
		         program->section->header->key);
		return;
	}
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	const char *command = scope_command(scope, item, &words);
	block_set(scope->block, item, "command",
	          program->fastcgi ? import_socket(program, command) : command);
	import_own_variables(program, item, scope->env);
}

static void import_text(struct program *program, const char *key, const char *shared) {
	struct item *item = take(program, key);
	const char *text = scope_expand(&program->scope, item, "");
	const char *value = text[0] != '\0' ? quote_value(job_of(program), text) : shared;
	if (value != nullptr) {
		block_set(program->scope.block, item, key, value);
	}
}

static void import_autostart(struct program *program) {
	struct scope *scope = &program->scope;
	struct item *item = take(program, "autostart");
	const char *text = scope_expand(scope, item, "yes");
	if (!has_variable(text)) {
		program->rank.always_starts = scope_bool(scope, item, text);
		text = program->rank.always_starts ? "yes" : "no";
	}
	if (strcmp(scope->numprocs, "0") == 0) {
		program->rank.always_starts = false;
		text = "no";
	}
	block_set_unless(scope->block, item, "autostart", quote_value(job_of(program), text),
	                 "yes");
}

static const char *seconds(struct program *program, struct item *item, const char *usual) {
	const char *text = scope_expand(&program->scope, item, usual);
	if (has_variable(text)) {
		return quote_value(job_of(program), text);
	}
	int64_t count = scope_number(&program->scope, item, text, 0, SECONDS_MAX);
	return job_printf(job_of(program), "%s",
	                  count > 0 ? format_duration(count * USEC_PER_SEC).text : "0s");
}

static void import_exit_codes(struct program *program) {
	struct job *job = job_of(program);
	struct item *item = take(program, "exitcodes");
	[[gnu::cleanup(strv_finish)]] struct strv codes = {0};
	job_split(job, scope_expand(&program->scope, item, "0"), "," BLANKS, &codes);
	for (size_t i = 0; i < codes.count; i++) {
		if (!has_variable(codes.items[i])) {
			scope_number(&program->scope, item, codes.items[i], 0, UINT8_MAX);
		}
	}
	if (codes.count == 0 && item != nullptr) {
		block_note(program->scope.block, item, "0 now counts as success");
		return;
	}
	block_set_unless(program->scope.block, item, "success_codes", quote_command(job, &codes),
	                 "0");
}

/* supervisord gives up on a program only while it dies within `startsecs`, waiting 1s, 2s, 3s... */
static void import_restart(struct program *program) {
	struct scope *scope = &program->scope;
	struct block *block = scope->block;
	struct item *item = take(program, "autorestart");
	const char *policy = scope_expand(scope, item, "unexpected");
	if (!has_variable(policy)) {
		policy = strcasecmp(policy, "unexpected") == 0 ? "on-failure"
		         : scope_bool(scope, item, policy)     ? "always"
		                                               : "never";
	}
	block_set_unless(block, item, "restart", quote_value(job_of(program), policy), "always");

	item = take(program, "startsecs");
	const char *delay = seconds(program, item, "1");
	if (!is_one_of(delay, "0s 1s")) {
		block_set(block, item, "ready", job_printf(job_of(program), "delay %s", delay));
		program->rank.delay = item;
	} else if (program->fastcgi) {
		block_set(block, nullptr, "ready", "started");
	}

	item = take(program, "startretries");
	int64_t retries = scope_number(scope, item, scope_settle(scope, item, "3"), 0, INT64_MAX);
	if (strcmp(policy, "never") == 0) {
		block_allow_any(block, "restart_limit");
		block_allow_any(block, "restart_delay");
		if (item != nullptr && retries > 0 && strcmp(delay, "0s") != 0) {
			block_note(block, item,
			           "with restart = never, a failed start is not tried again");
		}
		return;
	}
	bool gives_up = strcmp(delay, "0s") != 0 && retries < RETRIES_MAX;
	block_set_unless(block, item, "restart_limit",
	                 gives_up ? job_printf(job_of(program), "%" PRId64, retries + 1) : "none",
	                 "none");
	block_set(block, nullptr, "restart_delay", "1s");
}

static void import_stop(struct program *program) {
	struct scope *scope = &program->scope;
	struct job *job = job_of(program);
	struct item *item = take(program, "stopsignal");
	const char *name = scope_expand(scope, item, "TERM");
	int signal;
	struct error why;
	if (has_variable(name)) {
		block_set(scope->block, item, "stop_signal", quote_value(job, name));
	} else if (parse_signal(name, &signal, &why) < 0) {
		job_fail(job, item, "stopsignal: %s", why.text);
	} else {
		block_set_unless(scope->block, item, "stop_signal",
		                 job_printf(job, "%s", format_signal(signal).text), "TERM");
	}
	item = take(program, "stopwaitsecs");
	block_set_unless(scope->block, item, "grace", seconds(program, item, "10"), "10s");

	/* At the deadline lastcall always kills all that a service started. */
	take(program, "killasgroup");
	item = take(program, "stopasgroup");
	const char *as_group = scope_expand(scope, item, "no");
	if (!has_variable(as_group)) {
		as_group = scope_bool(scope, item, as_group) ? "yes" : "no";
	}
	block_set_unless(scope->block, item, "stop_group", quote_value(job, as_group), "no");
}

/* `user` sets these here, and not under supervisord. */
static void note_account_variables(struct program *program, size_t first_variable) {
	struct conf *conf = program->scope.conf;
	struct item *user = take(program, "user");
	for (size_t i = first_variable; user != nullptr && i < conf->variables.count; i++) {
		const char *name = conf->variables.items[i];
		if (is_one_of(name, "HOME USER LOGNAME") &&
		    strcmp(user->value, "%(ENV_USER)s") != 0) {
			block_note(program->scope.block, user,
			           "in `command` and `env`, $%s is now this user's, not the "
			           "supervisor's",
			           name);
			return;
		}
	}
}

void program_import(struct program *program) {
	struct scope *scope = &program->scope;
	struct conf *conf = scope->conf;
	import_autostart(program);
	import_restart(program);
	import_exit_codes(program);
	import_stop(program);
	import_text(program, "user", conf->user);
	import_text(program, "umask", conf->umask);
	/* Python ignores these two, and supervisord leaves them so. */
	block_set(scope->block, nullptr, "ignore_signals", "PIPE XFSZ");
	block_set(scope->block, nullptr, "stdin", "open");

	/* The keys from here on can use the program's own variables. */
	size_t first_variable = conf->variables.count;
	[[gnu::cleanup(pairs_finish)]] struct pairs env = {0};
	scope_environment(scope, take(program, "environment"), &env);
	scope->env = &env;
	import_command(program);
	note_account_variables(program, first_variable);
	import_text(program, "directory", conf->directory);
	program_import_logs(program);
	scope->env = nullptr;
}
