#include "import/quote.h"

#include <ctype.h>
#include <string.h>

#include "config/env.h"
#include "config/words.h"

bool has_variable(const char *text) {
	return strchr(text, MARK_END) != nullptr;
}

bool is_variable_name(const char *text) {
	return text[0] != '\0' && text[env_name_length(text)] == '\0';
}

void add_variable(struct buf *out, char mark, const char *name) {
	buf_printf(out, "%c%s%c", mark, name, MARK_END);
}

/* Whether all but the variables is letters, digits and `harmless`. */
static bool is_plain(const char *text, const char *harmless) {
	bool inside = false;
	for (; *text != '\0'; text++) {
		unsigned char c = (unsigned char)*text;
		if (strchr(MARKS, c) != nullptr) {
			inside = c != MARK_END;
		} else if (!inside && !isalnum(c) && strchr(harmless, c) == nullptr) {
			return false;
		}
	}
	return true;
}

#define HARMLESS_IN_WORD "_-+=/.,:@%"

enum syntax {
	FOR_CONFIG,
	FOR_COMMAND, /* a config's, outside quotes */
	FOR_SHELL,
};

/* As it is written bare or between double quotes. */
static void add_content(struct buf *out, const char *text, enum syntax syntax) {
	for (; *text != '\0'; text++) {
		if (*text == MARK_SPLIT && syntax == FOR_COMMAND) {
			size_t length = env_name_length(text + 1);
			buf_printf(out, "${%.*s[@]", (int)length, text + 1);
			text += length;
		} else if (*text == MARK_VARIABLE || *text == MARK_SPLIT) {
			buf_add_text(out, "${");
		} else if (*text == MARK_END) {
			buf_add_char(out, '}');
		} else if (*text == '\n' && syntax == FOR_SHELL) {
			/* A config has no way to write a line break. IFS ends in one. */
			buf_add_text(out, "${IFS#??}");
		} else if (*text == '$' && syntax != FOR_SHELL) {
			buf_add_text(out, "$$");
		} else {
			buf_add_escaped(out, (char[]){*text, '\0'}, "\"\\`$");
		}
	}
}

static void add_in_quotes(struct buf *out, const char *text, enum syntax syntax) {
	buf_add_char(out, '"');
	add_content(out, text, syntax);
	buf_add_char(out, '"');
}

static void add_word(struct buf *out, const char *word) {
	/* An empty variable with no quotes round it would make no word. */
	bool may_vanish = word[0] == MARK_VARIABLE && has_suffix(word, "\3");
	if (word[0] != '\0' && !may_vanish && is_plain(word, HARMLESS_IN_WORD)) {
		add_content(out, word, FOR_CONFIG);
	} else if (has_variable(word) || strchr(word, '\'') != nullptr) {
		add_in_quotes(out, word, FOR_CONFIG);
	} else {
		words_quote(out, word);
	}
}

const char *quote_value(struct job *job, const char *text) {
	struct buf out = {0};
	if (text[0] != '\0' && is_plain(text, HARMLESS_IN_WORD)) {
		add_content(&out, text, FOR_CONFIG);
	} else {
		add_word(&out, text);
	}
	return job_keep(job, &out);
}

const char *quote_env(struct job *job, const char *name, const char *value) {
	return job_printf(job, "%s=%s", name, value[0] != '\0' ? quote_value(job, value) : "");
}

/* `piece` is one variable to split, or has none. */
static void add_piece(struct buf *out, const char *piece, size_t length, enum syntax syntax) {
	[[gnu::cleanup(buf_finish)]] struct buf copy = {0};
	buf_add(&copy, piece, length);
	out->failed |= copy.failed;
	piece = buf_text(&copy);
	if (piece[0] == MARK_SPLIT) {
		add_content(out, piece, syntax);
	} else if (syntax == FOR_COMMAND) {
		add_word(out, piece);
	} else if (!has_variable(piece) && is_plain(piece, HARMLESS_IN_WORD)) {
		add_content(out, piece, FOR_SHELL);
	} else {
		add_in_quotes(out, piece, FOR_SHELL);
	}
}

static void add_words(struct buf *out, const struct strv *words, enum syntax syntax) {
	for (size_t i = 0; i < words->count; i++) {
		const char *rest = words->items[i];
		buf_add_text(out, i > 0 ? " " : "");
		buf_add_text(out, rest[0] == '\0' ? "\"\"" : "");
		while (*rest != '\0') {
			bool split = *rest == MARK_SPLIT;
			const char *end = strchrnul(rest, split ? MARK_END : MARK_SPLIT);
			end += split && *end != '\0';
			add_piece(out, rest, (size_t)(end - rest), syntax);
			rest = end;
		}
	}
}

void add_shell_words(struct buf *script, const struct strv *words) {
	add_words(script, words, FOR_SHELL);
}

bool has_line_break(const struct strv *words) {
	for (size_t i = 0; i < words->count; i++) {
		if (strchr(words->items[i], '\n') != nullptr) {
			return true;
		}
	}
	return false;
}

const char *quote_command(struct job *job, const struct strv *words) {
	struct buf out = {0};
	if (!has_line_break(words)) {
		add_words(&out, words, FOR_COMMAND);
		return job_keep(job, &out);
	}
	buf_add_text(&out, "exec ");
	add_shell_words(&out, words);
	return quote_script(job, "sh -fc", job_keep(job, &out));
}

const char *quote_script(struct job *job, const char *shell, const char *script) {
	return job_printf(job, "%s %s", shell, quote_value(job, script));
}
