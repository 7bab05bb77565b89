/*
 * `command` and `environment`. supervisord fills in its formats first and then splits with Python's
 * shlex: in its POSIX mode for a command, and in its older mode for the environment.
 */
#include <string.h>

#include "config/env.h"
#include "import/quote.h"
#include "import/supervisord.h"

#define SHLEX_BLANKS " \t\r\n"

/* Returns what follows the word, or nullptr if a quote or backslash is left open. */
static const char *read_word(const char *at, struct buf *word) {
	char quote = '\0';
	for (; *at != '\0' && (quote != '\0' || strchr(SHLEX_BLANKS, *at) == nullptr); at++) {
		if (*at == quote) {
			quote = '\0';
		} else if (quote == '\0' && (*at == '"' || *at == '\'')) {
			quote = *at;
		} else if (*at == '\\' &&
		           (quote == '\0' || (quote == '"' && strchr("\"\\", at[1])))) {
			if (*++at == '\0') {
				return nullptr;
			}
			buf_add_char(word, *at);
		} else {
			buf_add_char(word, (char)(*at == MARK_VARIABLE && quote == '\0' ? MARK_SPLIT
			                                                                : *at));
		}
	}
	return quote == '\0' ? at : nullptr;
}

/* Variables that are known to hold one word are written plainly. Returns whether any other is left.
 */
static bool narrow_splitting(struct scope *scope, struct strv *words) {
	bool splits = false;
	for (size_t i = 0; i < words->count; i++) {
		for (char *at = words->items[i]; (at = strchr(at, MARK_SPLIT)) != nullptr; at++) {
			const char *name = job_copy(scope->conf->outline->job, at + 1,
			                            env_name_length(at + 1));
			if (strcmp(name, "LASTCALL_INSTANCE") == 0 ||
			    pairs_find(scope->env, name) != nullptr ||
			    pairs_find(&scope->conf->env, name) != nullptr) {
				*at = MARK_VARIABLE;
			}
			splits |= *at == MARK_SPLIT;
		}
	}
	return splits;
}

const char *scope_command(struct scope *scope, struct item *item, struct strv *words) {
	struct job *job = scope->conf->outline->job;
	scope->in_launch_value = true;
	const char *at = scope_expand(scope, item, "");
	scope->in_launch_value = false;
	while (at != nullptr && *(at += strspn(at, SHLEX_BLANKS)) != '\0') {
		struct buf word = {0};
		at = read_word(at, &word);
		job_add_word(job, words, job_keep(job, &word));
	}
	if (at == nullptr) {
		job_fail(job, item,
		         "command: a quote is not closed, or a backslash ends it (to supervisord, "
		         "`;` or `#` after a space starts a comment, even in quotes)");
	} else if (words->count == 0 || words->items[0][0] == '\0') {
		job_fail(job, item, "command: it is empty");
	}
	if (narrow_splitting(scope, words) && has_line_break(words)) {
		block_note(scope->block, item,
		           "sh splits its variables into words, and takes quotes in them as text");
	}
	return quote_command(job, words);
}

/*
 * The end of a value. Unquoted, shlex allows only a few signs in it and fails or misreads the
 * rest; what was meant is plain, so all up to a comma or blank is taken.
 */
static const char *end_of_value(const char *value) {
	if (value[0] != '"' && value[0] != '\'') {
		return value + strcspn(value, "," SHLEX_BLANKS);
	}
	const char *closing = strchr(value + 1, value[0]);
	return closing != nullptr ? closing + 1 : nullptr;
}

static const char *read_pair(struct job *job, const char *at, struct pairs *pairs) {
	size_t name_length = strcspn(at, "=,\"'" SHLEX_BLANKS MARKS);
	const char *sign = at + name_length + strspn(at + name_length, SHLEX_BLANKS);
	if (name_length == 0 || *sign != '=') {
		return nullptr;
	}
	const char *value = sign + 1 + strspn(sign + 1, SHLEX_BLANKS);
	const char *next = end_of_value(value);
	if (next == nullptr) {
		return nullptr;
	}
	/* supervisord strips every quote from both ends, not just one pair. */
	const char *end = next;
	while (value < end && strchr("'\"", *value) != nullptr) {
		value++;
	}
	while (value < end && strchr("'\"", end[-1]) != nullptr) {
		end--;
	}
	pairs_add(job, pairs, job_copy(job, at, name_length),
	          job_copy(job, value, (size_t)(end - value)));
	next += strspn(next, SHLEX_BLANKS);
	return *next == '\0' ? next : *next == ',' || *next == ';' ? next + 1 : nullptr;
}

/* Whether the value uses another variable of the list, by which supervisord means the outer one. */
static bool uses_sibling(struct job *job, const struct pairs *pairs, size_t index) {
	for (const char *at = pairs->list.items[index + 1]; (at = strchr(at, MARK_VARIABLE));
	     at++) {
		const char *name = job_copy(job, at + 1, env_name_length(at + 1));
		if (strcmp(name, pairs->list.items[index]) != 0 &&
		    pairs_find(pairs, name) != nullptr) {
			return true;
		}
	}
	return false;
}

void scope_environment(struct scope *scope, struct item *item, struct pairs *pairs) {
	struct job *job = scope->conf->outline->job;
	scope->in_launch_value = true;
	const char *at = scope_expand(scope, item, "");
	scope->in_launch_value = false;
	while (at != nullptr && *(at += strspn(at, SHLEX_BLANKS)) != '\0') {
		at = read_pair(job, at, pairs);
	}
	if (at == nullptr) {
		job_fail(job, item, "environment: expected KEY=\"value\",OTHER=\"value\"");
	}
	/* An `env` line sees those above it, so a line that means an outer value goes first. */
	for (int pass = 0; pass < 2 && job->status == 0; pass++) {
		for (size_t i = 0; i < pairs->list.count; i += 2) {
			const char *name = pairs->list.items[i];
			if (uses_sibling(job, pairs, i) == (pass == 0)) {
				block_set(scope->block, item, "env",
				          quote_env(job, name, pairs->list.items[i + 1]));
			}
		}
	}
}
