#include "config/words.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "config/env.h"
#include "config/textfile.h"

#define BLANKS " \t\r\n"
/* Of ${A:-${B:-...}}. */
constexpr int NESTING_MAX = 16;
/* No more than this could be passed to a program. */
constexpr int EXPANSION_MAX = 2 << 20;

struct scan {
	const char *text, *at;
	const struct env *env;
	bool expands;           /* `$` starts a variable */
	bool refuses_operators; /* it is a command */
	bool quoted;            /* the word had quotes, so it counts even if it is empty */
	unsigned depth;
	size_t expanded;
	struct buf *out;    /* nullptr inside a default that is not used */
	struct strv *words; /* nullptr unless the text is being split into words */
	struct error *error;
};

static int scan_variable(struct scan *scan, bool in_quotes);

static bool is_one_of(char c, const char *set) {
	return c != '\0' && strchr(set, c) != nullptr;
}

static void emit(struct scan *scan, const char *bytes, size_t size) {
	if (scan->out != nullptr) {
		buf_add(scan->out, bytes, size);
	}
}

static int pass(struct scan *scan, size_t size) {
	emit(scan, scan->at, size);
	scan->at += size;
	return 0;
}

static int refuse_open_quote(struct scan *scan, char quote) {
	return error_set(scan->error, EINVAL, "a %s quote (%c) is never closed",
	                 quote == '"' ? "double" : "single", quote);
}

static int scan_single_quotes(struct scan *scan) {
	const char *end = strchr(scan->at + 1, '\'');
	if (end == nullptr) {
		return refuse_open_quote(scan, '\'');
	}
	emit(scan, scan->at + 1, (size_t)(end - scan->at - 1));
	scan->at = end + 1;
	scan->quoted = true;
	return 0;
}

// NOLINTBEGIN(misc-no-recursion): a default holds quotes and variables, to NESTING_MAX.
static int scan_in_quotes(struct scan *scan) {
	if (scan->at[0] == '$' && scan->expands) {
		return scan_variable(scan, true);
	}
	scan->at += scan->at[0] == '\\' && is_one_of(scan->at[1], "$`\"\\");
	return pass(scan, 1);
}

static int scan_double_quotes(struct scan *scan) {
	for (scan->at++; *scan->at != '"';) {
		int status =
			*scan->at == '\0' ? refuse_open_quote(scan, '"') : scan_in_quotes(scan);
		if (status < 0) {
			return status;
		}
	}
	scan->at++;
	scan->quoted = true;
	return 0;
}

/* One character, quoted run or variable, outside quotes. */
static int scan_piece(struct scan *scan) {
	switch (scan->at[0]) {
	case '\'':
		return scan_single_quotes(scan);
	case '"':
		return scan_double_quotes(scan);
	case '$':
		return scan->expands ? scan_variable(scan, false) : pass(scan, 1);
	case '\\':
		scan->at += scan->at[1] != '\0';
		return pass(scan, 1);
	default:
		return pass(scan, 1);
	}
}

/* Reads up to and including the brace that closes ${NAME:-. */
static int scan_default(struct scan *scan, bool used, bool in_quotes) {
	if (++scan->depth > NESTING_MAX) {
		return error_set(scan->error, EINVAL, "defaults are nested more than %d deep",
		                 NESTING_MAX);
	}
	struct buf *out = scan->out;
	scan->out = used ? out : nullptr;
	int status = 0;
	while (status == 0 && *scan->at != '}') {
		if (*scan->at == '\0') {
			status = error_set(scan->error, EINVAL, "a ${ is never closed");
		} else {
			status = in_quotes ? scan_in_quotes(scan) : scan_piece(scan);
		}
	}
	scan->at += status == 0;
	scan->out = out;
	scan->depth--;
	return status;
}

/* As in a shell, an empty variable with no quotes round it makes no word. */
static int end_word(struct scan *scan) {
	bool counts = scan->out->length > 0 || scan->quoted;
	if (scan->out->failed || (counts && strv_add(scan->words, buf_text(scan->out)) < 0)) {
		return error_no_memory(scan->error);
	}
	buf_clear(scan->out);
	scan->quoted = false;
	return 0;
}

/* Splits by blanks, quotes and backslashes. Nothing in the value is expanded. */
static int emit_words(struct scan *scan, const char *value) {
	struct scan inner = *scan;
	inner.expands = false;
	int status = 0;
	for (inner.at = value; status == 0 && *inner.at != '\0';) {
		size_t blanks = strspn(inner.at, BLANKS);
		inner.at += blanks;
		status = blanks > 0 ? end_word(&inner) : scan_piece(&inner);
	}
	scan->quoted = inner.quoted;
	return status < 0
	               ? error_wrap(scan->error, -status, "in a variable that is split into words")
	               : 0;
}

static int emit_value(struct scan *scan, const char *value, bool splits) {
	size_t size = scan->out != nullptr ? strlen(value) : 0;
	scan->expanded += size;
	if (scan->expanded > EXPANSION_MAX) {
		return error_set(scan->error, E2BIG, "the variables expand to more than %d MiB",
		                 EXPANSION_MAX >> 20);
	}
	if (splits && scan->words != nullptr && scan->out != nullptr) {
		return emit_words(scan, value);
	}
	emit(scan, value, size);
	return 0;
}

static int scan_variable(struct scan *scan, bool in_quotes) {
	const char *start = scan->at;
	bool braced = start[1] == '{';
	const char *name = start + 1 + braced;
	size_t length = env_name_length(name);
	if (length == 0 && !braced) {
		scan->at += start[1] == '$';
		return pass(scan, 1);
	}
	const char *value = env_find(scan->env, name, length), *end = name + length;
	bool splits = braced && strncmp(end, "[@]", 3) == 0;
	end += splits ? 3 : 0;
	bool colon = end[0] == ':';
	if (braced && length > 0 && end[colon] == '-') {
		bool used = value == nullptr || (colon && value[0] == '\0');
		scan->at = end + colon + 1;
		int status = scan_default(scan, used, in_quotes);
		return status < 0 || used ? status : emit_value(scan, value, splits);
	}
	if (braced && (length == 0 || end[0] != '}')) {
		return error_set(scan->error, EINVAL,
		                 "a ${ starts neither ${NAME} nor ${NAME:-default}; "
		                 "write $$ for a dollar sign");
	}
	if (value != nullptr) {
		scan->at = end + braced;
		return emit_value(scan, value, splits);
	}
	if (scan->out == nullptr || (scan->env != nullptr && scan->env->incomplete)) {
		return pass(scan, (size_t)(end + braced - start));
	}
	int shown = length < 100 ? (int)length : 100;
	return error_set(scan->error, ENOKEY,
	                 "the variable %.*s is not set; set it, write ${%.*s:-default}, "
	                 "or write $$ for a dollar sign",
	                 shown, name, shown, name);
}
// NOLINTEND(misc-no-recursion)

static int refuse_operator(struct scan *scan) {
	[[gnu::cleanup(buf_finish)]] struct buf quoted = {0};
	words_quote(&quoted, scan->text);
	int length = scan->at[0] == '$' || scan->at[1] == scan->at[0] ? 2 : 1;
	return error_set(scan->error, EINVAL,
	                 "\"%.*s\" is a shell operator, and commands run without a shell; "
	                 "quote it, or write: sh -c %s",
	                 length, scan->at, buf_text(&quoted));
}

static int scan_word(struct scan *scan) {
	int status = 0;
	scan->quoted = false;
	while (status == 0 && *scan->at != '\0' && !is_one_of(*scan->at, BLANKS)) {
		size_t plain = strcspn(scan->at, BLANKS "'\"\\$;|&<>`" NO_BREAK_SPACE);
		if (plain > 0) {
			status = pass(scan, plain);
		} else if (scan->refuses_operators &&
		           (is_one_of(*scan->at, ";|&<>`") || strncmp(scan->at, "$(", 2) == 0)) {
			status = refuse_operator(scan);
		} else if (scan->refuses_operators && strncmp(scan->at, NO_BREAK_SPACE, 2) == 0) {
			status = error_set(scan->error, EINVAL,
			                   "it has a no-break space (U+00A0), as pasted text may; "
			                   "type a plain space, or quote it");
		} else {
			status = scan_piece(scan);
		}
	}
	return status;
}

static int scan_words(struct scan scan, struct strv *words) {
	[[gnu::cleanup(buf_finish)]] struct buf word = {0};
	scan.out = &word;
	scan.words = words;
	for (scan.at = scan.text; *(scan.at += strspn(scan.at, BLANKS)) != '\0';) {
		int status = scan_word(&scan);
		if (status < 0 || (status = end_word(&scan)) < 0) {
			return status;
		}
	}
	return 0;
}

int words_expand(const char *command, const struct env *env, struct strv *words,
                 struct error *error) {
	size_t before = words->count;
	struct scan scan = {.text = command,
	                    .env = env,
	                    .expands = true,
	                    .refuses_operators = true,
	                    .error = error};
	int status = scan_words(scan, words);
	if (status == 0 && (words->count == before || words->items[before][0] == '\0')) {
		return error_set(error, EINVAL, "the command names no program");
	}
	return status;
}

int words_split(const char *line, struct strv *words, struct error *error) {
	return scan_words((struct scan){.text = line, .error = error}, words);
}

/* Quotes inside a text belong to it, as in {"a": 1} or it's. */
static int scan_plain_text(struct scan *scan) {
	int status = 0;
	while (status == 0 && *scan->at != '\0') {
		const char *at = scan->at, *end = nullptr;
		if (*at == '\'' && (at == scan->text || !isalnum((unsigned char)at[-1]))) {
			end = strchr(at + 1, '\'');
		}
		if (*at == '$') {
			status = scan_variable(scan, true);
		} else {
			status = pass(scan, end != nullptr ? (size_t)(end + 1 - at)
			                                   : 1 + strcspn(at + 1, "$'"));
		}
	}
	return status;
}

int words_expand_text(const char *text, const struct env *env, struct buf *out,
                      struct error *error) {
	struct scan scan = {.text = text, .at = text, .env = env, .expands = true, .error = error};
	bool quoted = is_one_of(text[0], "'\"");
	int status = quoted ? scan_word(&scan) : 0;
	if (status < 0) {
		return status;
	}
	quoted = quoted && *scan.at == '\0';
	scan.at = text;
	scan.out = out;
	status = quoted ? scan_word(&scan) : scan_plain_text(&scan);
	return status == 0 && out->failed ? error_no_memory(error) : status;
}

int words_expand_variable(const char **text, const struct env *env, struct buf *out,
                          struct error *error) {
	struct scan scan = {.text = *text,
	                    .at = *text,
	                    .env = env,
	                    .expands = true,
	                    .out = out,
	                    .error = error};
	int status = scan_variable(&scan, true);
	*text = scan.at;
	return status;
}

void words_quote(struct buf *out, const char *word) {
	const char *at = word;
	while (isalnum((unsigned char)*at) || is_one_of(*at, "_-./:=,+@%")) {
		at++;
	}
	if (*at == '\0' && at > word) {
		buf_add_text(out, word);
		return;
	}
	buf_add_char(out, '\'');
	for (at = word; *at != '\0'; at++) {
		if (*at == '\'') {
			buf_add_text(out, "'\\''");
		} else {
			buf_add_char(out, *at);
		}
	}
	buf_add_char(out, '\'');
}
