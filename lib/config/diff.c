/* What differs between two versions of a service, for people to read. */
#include <string.h>

#include "config/env.h"
#include "config/value.h"

#define INDENT "    "

static void add_value(const struct service_config *service, const struct key *key,
                      struct buf *text) {
	size_t count = 0;
	for (; value_format(service, key, count, text); count++) {
		buf_add_text(text, ", ");
	}
	if (count == 0) {
		buf_add_text(text, key->flags & (KEY_RESETS | KEY_REPEATABLE | KEY_SHARED)
		                           ? key->default_text
		                           : "default");
	} else if (!text->failed) {
		text->length -= strlen(", ");
		buf_commit(text, 0);
	}
}

/* The last assignment of each variable, from its `env` lines or else from its env files. */
static int gather_variables(const struct service_config *service, const struct key *key,
                            struct env *env) {
	int status = 0;
	if (key->kind == VALUE_ENV) {
		for (const char *const *line = service->shared->env;
		     status == 0 && *line != nullptr; line++) {
			status = env_put(env, (char *)*line);
		}
		return status;
	}
	for (const char *line = nullptr;
	     status == 0 && (line = service_next_file_variable(service, line)) != nullptr;) {
		status = env_put(env, (char *)line);
	}
	return status;
}

static void add_variable(const char *key, const char *line, const char *what, struct buf *text) {
	buf_printf(text, INDENT "%s: %.*s %s\n", key, (int)strcspn(line, "="), line, what);
}

/* Returns whether it found any. */
static bool add_variables(const struct key *key, const struct service_config *before,
                          const struct service_config *after, struct buf *text) {
	[[gnu::cleanup(env_finish)]] struct env old = {};
	[[gnu::cleanup(env_finish)]] struct env new = {};
	text->failed |=
		gather_variables(before, key, &old) < 0 || gather_variables(after, key, &new) < 0;
	size_t start = text->length;
	for (size_t i = 0; i < new.count; i++) {
		const char *line = new.items[i], *equals = strchrnul(line, '=');
		const char *was = env_find(&old, line, (size_t)(equals - line));
		if (was == nullptr || strcmp(was, equals + 1) != 0) {
			add_variable(key->name, line, was == nullptr ? "added" : "changed", text);
		}
	}
	for (size_t i = 0; i < old.count; i++) {
		if (env_find(&new, old.items[i], strcspn(old.items[i], "=")) == nullptr) {
			add_variable(key->name, old.items[i], "removed", text);
		}
	}
	return text->length > start;
}

void service_config_diff(const struct service_config *before, const struct service_config *after,
                         struct buf *text) {
	bool partial = !service_can_launch(before) || !service_can_launch(after);
	bool explained = before->fingerprint == after->fingerprint;
	for_each_service_key (key) {
		if ((partial && (key->flags & KEY_SECRET)) || !value_differs(before, after, key)) {
			continue;
		}
		explained |= !(key->flags & KEY_LIVE);
		if (key->kind == VALUE_ENV) {
			if (!add_variables(key, before, after, text)) {
				buf_add_text(text, INDENT
				             "env: lines that others build on changed or moved\n");
			}
			continue;
		}
		buf_printf(text, INDENT "%s: ", key->name);
		if (key->kind == VALUE_HEADER) {
			buf_add_text(text, "changed\n");
			continue;
		}
		add_value(before, key, text);
		buf_add_text(text, " -> ");
		add_value(after, key, text);
		buf_add_char(text, '\n');
	}
	if (!partial && before->fingerprint != after->fingerprint) {
		explained |= add_variables(&config_keys[KEY_ENV_FILE], before, after, text);
	}
	if (!explained) {
		buf_add_text(text,
		             partial ? INDENT "the command or the environment changed\n"
		                     : INDENT
		                     "the order of an env file, or stderr's log_format, changed\n");
	}
}
