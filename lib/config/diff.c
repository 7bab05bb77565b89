/* What differs between two versions of a service, for people to read. */
#include <string.h>

#include "config/value.h"

#define INDENT "    "

static void add_value(const struct service_config *service, const struct key *key,
                      struct buf *text) {
	size_t count = 0;
	for (; value_format(service, key, count, text); count++) {
		buf_add_text(text, ", ");
	}
	if (count == 0) {
		buf_add_text(text, key->flags & (KEY_RESETS | KEY_REPEATABLE) ? key->default_text
		                                                              : "default");
	} else if (!text->failed) {
		text->length -= strlen(", ");
		buf_commit(text, 0);
	}
}

/* The line that decides the variable which `line` sets, or NULL. */
static const char *last_assignment(const char *const *lines, const char *line) {
	size_t length = strcspn(line, "=") + 1;
	const char *last = NULL;
	for (; *lines != NULL; lines++) {
		last = strncmp(*lines, line, length) == 0 ? *lines : last;
	}
	return last;
}

static void add_variable(const char *line, const char *what, struct buf *text) {
	buf_printf(text, INDENT "env: %.*s %s\n", (int)strcspn(line, "="), line, what);
}

static void add_env_changes(const char *const *before, const char *const *after, struct buf *text) {
	size_t start = text->length;
	for (const char *const *line = after; *line != NULL; line++) {
		const char *old = last_assignment(before, *line);
		if (last_assignment(after, *line) == *line &&
		    (old == NULL || strcmp(old, *line) != 0)) {
			add_variable(*line, old == NULL ? "added" : "changed", text);
		}
	}
	for (const char *const *line = before; *line != NULL; line++) {
		if (last_assignment(before, *line) == *line &&
		    last_assignment(after, *line) == NULL) {
			add_variable(*line, "removed", text);
		}
	}
	if (text->length == start) {
		buf_add_text(text, INDENT "env: lines that others build on changed or moved\n");
	}
}

static bool is_restored(const struct service_config *service) {
	return service->command == NULL && service->argv == NULL;
}

void service_config_diff(const struct service_config *before, const struct service_config *after,
                         struct buf *text) {
	bool partial = is_restored(before) || is_restored(after);
	bool explained = before->fingerprint == after->fingerprint;
	for (const struct key *key = &config_keys[KEY_COMMAND]; key < config_keys + KEY_COUNT;
	     key++) {
		if ((partial && (key->flags & KEY_SECRET)) ||
		    value_digest(before, key) == value_digest(after, key)) {
			continue;
		}
		explained |= !(key->flags & KEY_LIVE);
		if (key->kind == VALUE_ENV) {
			add_env_changes(before->env, after->env, text);
			continue;
		}
		buf_printf(text, INDENT "%s: ", key->name);
		add_value(before, key, text);
		buf_add_text(text, " -> ");
		add_value(after, key, text);
		buf_add_char(text, '\n');
	}
	const struct key *files = &config_keys[KEY_ENV_FILE];
	if (!partial && before->env_files_digest != after->env_files_digest &&
	    value_digest(before, files) == value_digest(after, files)) {
		buf_add_text(text, INDENT "env_file: the contents changed (");
		add_value(after, files, text);
		buf_add_text(text, ")\n");
	} else if (!explained) {
		/* The format of stderr is all that the fingerprint holds and no key shows. */
		buf_add_text(text, partial ? INDENT "the command or the environment changed\n"
		                           : INDENT "log_format: changed for stderr\n");
	}
}
