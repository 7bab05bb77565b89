/*
 * Rehearses a service's launch: its env files, variables and commands. What is certain to fail is
 * a fault. What this machine merely lacks is a warning, and is looked for only on request.
 */
#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "config/envfile.h"
#include "config/loader.h"
#include "config/path.h"
#include "config/preview.h"
#include "config/textfile.h"
#include "config/words.h"

struct rehearsal {
	struct build *build;
	struct loader *loader;
	struct service_config *service;
	bool looks_around;
	struct buf file_digests;
	struct preview preview; /* left empty where there is nothing to expand */
};

static bool is_number(const char *text) {
	return text[strspn(text, "0123456789")] == '\0';
}

void launch_look_for_group(struct loader *loader, struct entry *entry, const char *group) {
	if (!is_number(group) && getgrnam(group) == nullptr) {
		entry_warn(loader, entry, "this machine has no group %.80s",
		           strchr(entry->value, '$') != nullptr ? entry->value : group);
	}
}

static void look_for_user_and_folder(struct rehearsal *rehearsal) {
	const struct service_config *service = rehearsal->service;
	struct entry **entries = rehearsal->build->entries;
	if (service->shared->user != nullptr && !is_number(service->shared->user) &&
	    preview_find_user(service->shared->user) == nullptr) {
		entry_warn(rehearsal->loader, entries[KEY_USER], "this machine has no user %.80s",
		           entries[KEY_USER]->value);
	}
	if (service->shared->group != nullptr) {
		launch_look_for_group(rehearsal->loader, entries[KEY_GROUP],
		                      service->shared->group);
	}
	struct stat info;
	if (entries[KEY_DIRECTORY] != nullptr &&
	    (stat(service->shared->directory, &info) < 0 || !S_ISDIR(info.st_mode))) {
		entry_warn(rehearsal->loader, entries[KEY_DIRECTORY],
		           "this machine has no folder %.200s", entries[KEY_DIRECTORY]->value);
	}
}

/* 0, -ENOENT, or -EACCES for a file that is there and cannot be run. */
static int try_program(const char *directory, const char *folder, size_t length,
                       const char *program) {
	[[gnu::cleanup(buf_finish)]] struct buf relative = {0};
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	buf_printf(&relative, "%.*s%s%s", (int)length, folder, length > 0 ? "/" : "", program);
	struct error error;
	struct stat info;
	if (path_resolve(directory, buf_text(&relative), &path, &error) < 0 ||
	    stat(path.data, &info) < 0) {
		return -ENOENT;
	}
	return S_ISREG(info.st_mode) && (info.st_mode & 0111) != 0 ? 0 : -EACCES;
}

static void look_for_program(struct rehearsal *rehearsal, struct entry *entry, const char *command,
                             const char *program) {
	const char *folders = env_get(&rehearsal->preview.env, "PATH");
	bool searched = strchr(program, '/') == nullptr;
	folders = !searched ? "" : folders != nullptr ? folders : DEFAULT_PATH;
	bool seen = false;
	for (size_t length = 0;; folders += length + 1) {
		length = strcspn(folders, ":");
		int status = try_program(rehearsal->service->shared->directory, folders, length,
		                         program);
		if (status == 0) {
			return;
		}
		seen |= status == -EACCES;
		if (folders[length] == '\0') {
			break;
		}
	}
	/* Shown as written, because it may come from a variable. */
	int written = (int)strcspn(command, " \t");
	bool expanded = strstr(command, program) == nullptr;
	entry_warn(rehearsal->loader, entry, "the program %.*s %s",
	           expanded ? written : (int)strlen(program), expanded ? command : program,
	           seen       ? "is not executable"
	           : searched ? "is not found in PATH"
	                      : "is not found");
}

/* "sleep 10" or "/bin/app --fast", but not "/opt/my app/run". */
static bool is_whole_command(const char *program) {
	const char *space = strchr(program, ' ');
	return space != nullptr && (space[1] == '-' || space < strchrnul(program, '/'));
}

static void check_command(struct rehearsal *rehearsal, enum key_id key, const char *command) {
	if (command == nullptr || (!rehearsal->looks_around &&
	                           strpbrk(command, "'\"\\$;|&<>`=" NO_BREAK_SPACE) == nullptr)) {
		return;
	}
	struct entry *entry = rehearsal->build->entries[key];
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	struct error error;
	size_t name_length = env_name_length(command);
	if (name_length > 0 && command[name_length] == '=') {
		entry_fault(rehearsal->loader, entry,
		            "commands run without a shell, so %.*s= sets no variable; use the env "
		            "key, or put the program env first",
		            (int)name_length, command);
	} else if (words_expand(command, &rehearsal->preview.env, &words, &error) < 0) {
		entry_fault(rehearsal->loader, entry, "%s", error.text);
	} else if (words.count == 1 && is_whole_command(words.items[0])) {
		entry_warn(rehearsal->loader, entry,
		           "all of it is taken as the program's name, because neither quoted text "
		           "nor a variable is split; if it has arguments, write them apart");
	} else if (rehearsal->looks_around && strchr(words.items[0], '$') == nullptr) {
		look_for_program(rehearsal, entry, command, words.items[0]);
	}
}

static void check_probe(struct rehearsal *rehearsal, enum key_id key, const struct check *check) {
	[[gnu::cleanup(buf_finish)]] struct buf target = {0};
	struct error error;
	if (check->kind == CHECK_EXEC) {
		check_command(rehearsal, key, check->target);
	} else if (check->target != nullptr &&
	           words_expand_text(check->target, &rehearsal->preview.env, &target, &error) < 0) {
		entry_fault(rehearsal->loader, rehearsal->build->entries[key], "%s", error.text);
	}
}

/* Each entry of a list key gave the service one item, in order, unless it was idle. */
static struct entry *next_entry(struct rehearsal *rehearsal, enum key_id key, size_t *cursor) {
	struct entry *entry;
	while ((entry = loader_entry_for(rehearsal->loader, rehearsal->build->section, *cursor)) !=
	       nullptr) {
		++*cursor;
		if (entry->key == key && !entry->idle) {
			return entry;
		}
	}
	return rehearsal->build->entries[key];
}

static void check_env_file(struct rehearsal *rehearsal, struct entry *entry, const char *file) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	struct env *env = &rehearsal->preview.env;
	struct error error;
	int status = envfile_read(file, &text, &error);
	/* A oneshot may write it later, or only the supervisor's user may read it. */
	bool absent = status == -ENOENT || status == -ENOTDIR || status == -EACCES;
	env->incomplete |= status < 0 || text.data == nullptr;
	if (absent && rehearsal->looks_around) {
		entry_warn(rehearsal->loader, entry, "%s", error.text);
	}
	if (status == 0) {
		status = envfile_digest(file, buf_text(&text), &rehearsal->file_digests, &error);
	}
	if (status == 0) {
		status = envfile_apply(file, buf_text(&text), env, &error);
	}
	if (status < 0 && !absent) {
		env->incomplete = true;
		entry_fault(rehearsal->loader, entry, "%s", error.text);
	}
}

/* From here on the variable counts as set. `name` ends at '=' or NUL. */
static void expect(struct rehearsal *rehearsal, const char *name) {
	struct error error;
	if (rehearsal->build->has_variables) {
		rehearsal->loader->out_of_memory |=
			preview_expect(&rehearsal->preview, name, &error) == -ENOMEM;
	}
}

/* As in `env = A=1 B=2`, which sets only A. */
static bool hides_assignment(const char *line) {
	const char *value = strchr(line, '=') + 1;
	for (const char *at = value;
	     *value != '"' && *value != '\'' && (at = strchr(at, ' ')) != nullptr; at++) {
		size_t length = strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
		if (isupper((unsigned char)at[1]) && at[1 + length] == '=') {
			return true;
		}
	}
	return false;
}

static void check_env(struct rehearsal *rehearsal, bool expands) {
	struct env *env = &rehearsal->preview.env;
	const struct key_set *failed = &rehearsal->build->failed;
	/* After a fault, a variable that seems unset may only be a consequence. */
	env->incomplete = key_set_has(failed, KEY_ENV_FILE);
	if (key_set_has(failed, KEY_HANDOFF)) {
		expect(rehearsal, "PORT");
	}
	size_t cursor = 0;
	for (const char *const *file = rehearsal->service->shared->env_files; *file != nullptr;
	     file++) {
		check_env_file(rehearsal, next_entry(rehearsal, KEY_ENV_FILE, &cursor), *file);
	}
	cursor = 0;
	for (const char *const *line = rehearsal->service->shared->env; *line != nullptr; line++) {
		struct entry *entry = next_entry(rehearsal, KEY_ENV, &cursor);
		struct error error;
		if ((expands || strpbrk(*line, "'\"") != nullptr) &&
		    env_add_line(env, *line, &error) < 0) {
			entry_fault(rehearsal->loader, entry, "%s", error.text);
			expect(rehearsal, *line);
		} else if (hides_assignment(*line)) {
			entry_warn(rehearsal->loader, entry,
			           "one line sets one variable, so all that follows %.*s= is its "
			           "value; use a line for each, or quote the value",
			           (int)strcspn(*line, "="), *line);
		}
	}
}

static void check_headers(struct rehearsal *rehearsal) {
	size_t cursor = 0;
	for (const char *const *line = rehearsal->service->shared->health_headers; *line != nullptr;
	     line++) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {};
		struct entry *entry = next_entry(rehearsal, KEY_HEALTH_HEADER, &cursor);
		struct error error;
		if (words_expand_text(*line, &rehearsal->preview.env, &text, &error) < 0) {
			entry_fault(rehearsal->loader, entry, "%s", error.text);
		}
	}
}

/* An alarm is told of the failure in variables that cannot be foreseen. */
static void check_alarm(struct rehearsal *rehearsal) {
	const char *command = rehearsal->service->shared->on_failure;
	for (const char *at = command; at != nullptr && (at = strstr(at, "LASTCALL_")) != nullptr;
	     at++) {
		char name[64];
		snprintf(name, sizeof(name), "%.*s", (int)env_name_length(at), at);
		expect(rehearsal, name);
	}
	check_command(rehearsal, KEY_ON_FAILURE, command);
}

void launch_check(struct build *build, struct service_config *service) {
	struct loader *loader = build->loader;
	struct rehearsal rehearsal = {.build = build,
	                              .loader = loader,
	                              .service = service,
	                              .looks_around = (loader->flags & CONFIG_LOOK_AROUND) != 0};
	bool expands = build->has_variables || service->shared->env_files[0] != nullptr ||
	               rehearsal.looks_around;
	struct error error;
	if (expands) {
		loader->out_of_memory |=
			preview_start(&rehearsal.preview, service, loader_inherited(loader),
		                      rehearsal.looks_around, &error) < 0;
	}
	check_env(&rehearsal, expands);
	check_command(&rehearsal, KEY_COMMAND, service->command);
	expect(&rehearsal, "MAINPID");
	check_probe(&rehearsal, KEY_READY, &service->ready);
	check_probe(&rehearsal, KEY_HEALTH, &service->shared->health);
	check_headers(&rehearsal);
	expect(&rehearsal, "LASTCALL_REASON");
	expect(&rehearsal, "LASTCALL_GRACE_MS");
	check_command(&rehearsal, KEY_ON_SHUTDOWN, service->shared->on_shutdown);
	check_alarm(&rehearsal);
	if (rehearsal.looks_around) {
		look_for_user_and_folder(&rehearsal);
	}
	const struct config *config = loader->config;
	const struct service_config *previous =
		config->service_count > 0 ? config->services[config->service_count - 1] : nullptr;
	loader->out_of_memory |=
		service_set_file_variables(service, &rehearsal.file_digests, previous) < 0;
	buf_finish(&rehearsal.file_digests);
	preview_finish(&rehearsal.preview);
}
