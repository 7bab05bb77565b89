/* From sections and entries to a config: expands what is fixed at load, and parses each value. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/draft_parse.h"
#include "config/env.h"
#include "config/loader.h"
#include "config/value.h"
#include "config/words.h"

/* Each service gets its own copy of [defaults]; this bounds all the copies together. */
constexpr int DEFAULTS_COPIES_MAX = 64 << 20;
constexpr int ENTRY_COST = 64;

static int expand(const char *value, const struct env *env, struct buf *out, struct error *error) {
	if (value[0] == '\0') {
		return error_set(error, EINVAL, "the value is missing");
	}
	int status = words_expand_text(value, env, out, error);
	if (status == -ENOKEY &&
	    (strstr(value, "LASTCALL_") != nullptr || strstr(value, "$PORT") != nullptr)) {
		return error_wrap(error, ENOKEY,
		                  "this key is expanded when the config is read, not at a launch");
	}
	return status;
}

int build_expand(struct loader *loader, const struct entry *entry, struct buf *out,
                 struct error *error) {
	struct env inherited = {.items = (char **)loader_inherited(loader)};
	return expand(entry->value, &inherited, out, error);
}

static bool expands_at_launch(const struct key *key, const char *value) {
	return key->kind == VALUE_COMMAND || key->kind == VALUE_ENV || key->kind == VALUE_HEADER ||
	       (key->kind == VALUE_CHECK && check_kind_of(value) >= CHECK_TCP);
}

/* Returns 1 if the value expands to nothing. */
static int set_value(struct draft *draft, const struct key *key, const char *value,
                     const struct env *env, struct error *error) {
	if (value[0] != '\0' &&
	    (expands_at_launch(key, value) || strpbrk(value, "$'\"") == nullptr)) {
		return draft_set(draft, key, value, error);
	}
	[[gnu::cleanup(buf_finish)]] struct buf expanded = {0};
	int status = expand(value, env, &expanded, error);
	/* `user = ${APP_USER:-}` leaves the key as it was. */
	if (status < 0 || expanded.length == 0) {
		return status < 0 ? status : 1;
	}
	const char *text = draft_keep(draft, &expanded);
	status = text != nullptr ? draft_set(draft, key, text, error) : error_no_memory(error);
	/* The parser's own words would show what the variable holds. */
	if (status < 0 && status != -ENOMEM && strchr(value, '$') != nullptr) {
		return error_set(error, -status, "%.80s does not expand to a valid value (%s)",
		                 value, key->hint);
	}
	return status;
}

static bool apply(struct loader *loader, struct draft *draft, struct entry *entry,
                  const struct env *env) {
	draft->folder =
		loader->wrapping ? nullptr : loader_source(loader, entry->location.source)->folder;
	struct error error;
	int status = set_value(draft, &config_keys[entry->key], entry->value, env, &error);
	entry->idle = status != 0;
	if (status == -ENXIO && (loader->flags & CONFIG_LOOK_AROUND)) {
		/* The host may be known where the config is meant to run. */
		entry_warn(loader, entry, "%s", error.text);
	} else if (status < 0) {
		entry_fault(loader, entry, "%s", error.text);
	}
	return status >= 0;
}

/* Applies either the entries that make up the environment, or all the others. */
static void apply_all(struct build *build, bool environment, const struct env *env) {
	struct entry *entry;
	for (size_t i = 0; (entry = loader_entry_for(build->loader, build->section, i)) != nullptr;
	     i++) {
		/* An overridden default is still checked, unless that needs variables. */
		bool moot = entry != build->entries[entry->key] &&
		            !(config_keys[entry->key].flags & KEY_REPEATABLE) &&
		            strchr(entry->value, '$') != nullptr;
		if ((entry->key == KEY_ENV || entry->key == KEY_ENV_FILE) == environment && !moot &&
		    !apply(build->loader, build->draft, entry, env)) {
			key_set_add(&build->failed, entry->key);
		}
	}
}

/* What cannot be had before a launch is left out. launch_check reports the real faults. */
static void add_own_variables(struct loader *loader, const struct draft *draft, struct env *env) {
	struct error ignored;
	for (size_t i = 0; i < ARRAY_COUNT(draft->lists[KEY_ENV_FILE], char *); i++) {
		const char *file = ARRAY_ITEMS(draft->lists[KEY_ENV_FILE], const char *)[i];
		loader->out_of_memory |= env_add_file(env, file, &ignored) == -ENOMEM;
	}
	for (size_t i = 0; i < ARRAY_COUNT(draft->lists[KEY_ENV], char *); i++) {
		const char *line = ARRAY_ITEMS(draft->lists[KEY_ENV], const char *)[i];
		loader->out_of_memory |= env_add_line(env, line, &ignored) == -ENOMEM;
	}
}

/* The environment goes first, because the other keys may use it. */
static void apply_with_variables(struct build *build) {
	char name[sizeof("LASTCALL_SERVICE=") + SERVICE_NAME_MAX];
	snprintf(name, sizeof(name), "LASTCALL_SERVICE=%s", build->section->name);
	char *given[] = {name, nullptr};
	struct env_layers layers = {.inherited = loader_inherited(build->loader), .given = given};
	[[gnu::cleanup(env_finish)]] struct env env = {0};
	struct error error;
	build->loader->out_of_memory |= env_start(&env, &layers, &error) < 0;
	apply_all(build, true, &env);
	add_own_variables(build->loader, build->draft, &env);
	apply_all(build, false, &env);
}

static struct service_config *build_service(struct loader *loader, const struct section *section,
                                            struct draft *draft, char *const *argv) {
	struct build build = {.loader = loader, .section = section, .draft = draft};
	bool expands_now = false;
	struct entry *entry;
	for (size_t i = 0; (entry = loader_entry_for(loader, section, i)) != nullptr; i++) {
		build.entries[entry->key] = entry;
		if (strchr(entry->value, '$') != nullptr) {
			build.has_variables = true;
			expands_now |= !expands_at_launch(&config_keys[entry->key], entry->value);
		}
	}
	draft_begin(draft, section->name);
	draft->service.argv = (const char *const *)argv;
	if (!loader->wrapping) {
		draft->shared.directory = loader_source(loader, 0)->folder;
		key_set_add(&draft->service.keys_given, KEY_DIRECTORY);
	}
	if (expands_now) {
		apply_with_variables(&build);
	} else {
		apply_all(&build, true, nullptr);
		apply_all(&build, false, nullptr);
	}
	rules_apply(&build);
	draft_settle(draft);
	struct service_config *service = draft_pack(draft);
	if (service != nullptr) {
		launch_check(&build, service);
		service->fingerprint = service_fingerprint(service, &draft->blank);
		service->release = service->fingerprint;
	}
	return service;
}

static void *copy_of(struct loader *loader, const void *bytes, size_t size) {
	void *copy = malloc(size);
	loader->out_of_memory |= copy == nullptr;
	return copy != nullptr ? memcpy(copy, bytes, size) : nullptr;
}

static void apply_supervisor_entry(struct loader *loader, struct draft *draft, struct entry *entry,
                                   struct entry *seen[KEY_COUNT]) {
	struct env inherited = {.items = (char **)loader_inherited(loader)};
	const struct entry *first = seen[entry->key];
	if (first != nullptr) {
		entry_fault(loader, entry, "it is repeated; the first is at %s:%u",
		            loader_source(loader, first->location.source)->path,
		            first->location.line);
	} else if (entry->key == KEY_SOCKET && entry->location.source > 0) {
		entry_fault(loader, entry,
		            "it belongs in the main file, where clients look for it");
	} else {
		seen[entry->key] = entry;
		apply(loader, draft, entry, &inherited);
	}
}

static void build_supervisor(struct loader *loader, struct draft *draft) {
	struct entry *seen[KEY_COUNT] = {0};
	for (size_t i = 0; i < ARRAY_COUNT(loader->entries, struct entry); i++) {
		struct entry *entry = loader_entry(loader, i);
		if (config_keys[entry->key].section == SECTION_SUPERVISOR &&
		    entry->key != KEY_INCLUDE) {
			apply_supervisor_entry(loader, draft, entry, seen);
		}
	}
	struct config *config = loader->config;
	const char *socket = draft->supervisor.socket, *group = draft->supervisor.socket_group;
	config->log_format = draft->supervisor.log_format;
	config->shutdown_timeout_us = draft->supervisor.shutdown_timeout_us;
	config->socket = socket != nullptr ? copy_of(loader, socket, strlen(socket) + 1) : nullptr;
	config->socket_group =
		group != nullptr ? copy_of(loader, group, strlen(group) + 1) : nullptr;
	if (draft->service.listen_count > 0) {
		config->http = copy_of(loader, &draft->listen[0], sizeof(*config->http));
	}
	if (group != nullptr && (loader->flags & CONFIG_LOOK_AROUND)) {
		launch_look_for_group(loader, seen[KEY_SOCKET_GROUP], group);
	}
}

static bool defaults_fit(struct loader *loader, size_t service_count) {
	const struct section none = {0};
	uint64_t size = 0;
	struct entry *entry;
	for (size_t i = 0; (entry = loader_entry_for(loader, &none, i)) != nullptr; i++) {
		size += (strlen(entry->value) + ENTRY_COST) * service_count;
		if (size > DEFAULTS_COPIES_MAX) {
			entry_fault(loader, entry,
			            "[defaults] is too large for %zu services; the limit is %d MiB "
			            "for all copies",
			            service_count, DEFAULTS_COPIES_MAX >> 20);
			return false;
		}
	}
	return true;
}

void build_config(struct loader *loader, char *const *argv) {
	size_t count = ARRAY_COUNT(loader->services, struct section);
	if (loader->gave_up || loader->out_of_memory || !defaults_fit(loader, count)) {
		return;
	}
	struct config *config = loader->config = calloc(1, sizeof(*config));
	if (config == nullptr ||
	    (config->services = calloc(count + 1, sizeof(void *))) == nullptr) {
		loader->out_of_memory = true;
		return;
	}
	[[gnu::cleanup(draft_finish)]] struct draft draft;
	draft_init(&draft);
	draft.grace_may_be_none = loader->wrapping;
	draft.may_look_up = !(loader->flags & CONFIG_NO_LOOKUP);
	build_supervisor(loader, &draft);
	for (size_t i = 0; i < count; i++) {
		config->services[i] = build_service(
			loader, ARRAY_ITEMS(loader->services, struct section) + i, &draft, argv);
		if (config->services[i] == nullptr) {
			loader->out_of_memory = true;
			return;
		}
		config->service_count++;
	}
	links_check(loader);
}
