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

/* The line that decides the variable which `line` sets, or nullptr. */
static const char *last_assignment(const char *const *lines, const char *line) {
	size_t length = strcspn(line, "=") + 1;
	const char *last = nullptr;
	for (; *lines != nullptr; lines++) {
		last = strncmp(*lines, line, length) == 0 ? *lines : last;
	}
	return last;
}

static void add_variable(const char *key, const char *line, const char *what, struct buf *text) {
	buf_printf(text, INDENT "%s: %.*s %s\n", key, (int)strcspn(line, "="), line, what);
}

/* Returns whether it found any. */
static bool add_variables(const char *key, const char *const *before, const char *const *after,
                          struct buf *text) {
	size_t start = text->length;
	for (const char *const *line = after; *line != nullptr; line++) {
		const char *old = last_assignment(before, *line);
		if (last_assignment(after, *line) == *line &&
		    (old == nullptr || strcmp(old, *line) != 0)) {
			add_variable(key, *line, old == nullptr ? "added" : "changed", text);
		}
	}
	for (const char *const *line = before; *line != nullptr; line++) {
		if (last_assignment(before, *line) == *line &&
		    last_assignment(after, *line) == nullptr) {
			add_variable(key, *line, "removed", text);
		}
	}
	return text->length > start;
}

static const char *const *file_variables(const struct service_config *service) {
	static const char *const none[] = {nullptr};
	return service->file_variables.count > 0
	               ? (const char *const *)service->file_variables.items
	               : none;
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
			if (!add_variables(key->name, before->env, after->env, text)) {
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
	if (!partial) {
		explained |= add_variables("env_file", file_variables(before),
		                           file_variables(after), text);
	}
	if (!explained) {
		buf_add_text(text,
		             partial ? INDENT "the command or the environment changed\n"
		                     : INDENT
		                     "the order of an env file, or stderr's log_format, changed\n");
	}
}
