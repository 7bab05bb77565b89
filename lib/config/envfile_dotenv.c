/*
 * Dotenv syntax. Where the libraries for Node.js, Python, Ruby and Go and the shell differ, it
 * takes what is plainly meant, or refuses the line.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "config/envfile.h"
#include "config/envfile_syntax.h"
#include "config/textfile.h"
#include "config/words.h"

#define LITERAL_ADVICE "put single quotes round the value to keep it as text"

static bool is_line_end(const char *text) {
	text += blanks_length(text);
	return *text == '\0' || *text == '\n' || *text == '#';
}

/* As in $(date) or $(cat key), but not in most passwords. */
static bool is_substitution(const char *text, const char *end) {
	if (text[1] != '(' ||
	    !(isalpha((unsigned char)text[2]) || text[2] == '/' || text[2] == '<')) {
		return false;
	}
	const char *stop = text + 2 + strcspn(text + 2, "()\n");
	return stop < end && (*stop == ')' || stop[-1] == '$');
}

/* Looks at the text from `at` to `stop`, which is within a value that goes on to `end`. */
static int refuse_substitutions(const char *at, const char *stop, const char *end,
                                struct error *error) {
	for (; at < stop; at += *at == '\\' || (at[0] == '$' && at[1] == '$') ? 2 : 1) {
		if (*at == '$' && is_substitution(at, end)) {
			return error_set(
				error, EINVAL,
				"no shell reads this file, so $( runs no command; " LITERAL_ADVICE);
		}
	}
	return 0;
}

/* Passwords are full of dollar signs, so a bare $NAME counts only where NAME is set. */
static int read_dollar(struct envfile_parser *parser, const char *end) {
	const char *name = parser->at + 1;
	size_t length = env_name_length(name);
	int status = refuse_substitutions(parser->at, name, end, parser->error);
	if (status < 0) {
		return status;
	}
	if (parser->env == nullptr) {
		/* Tells it from a dollar sign that is quoted or escaped. */
		buf_add_char(&parser->entry, '\0');
	} else if (*name == '{' || (length > 0 && env_find(parser->env, name, length) != nullptr)) {
		status = words_expand_variable(&parser->at, parser->env, &parser->entry,
		                               parser->error);
		if (status == 0 && parser->at > end) {
			return error_set(parser->error, EINVAL, "a ${ is never closed");
		}
		/* Also in the default of ${NAME:-default}, whether that is used or not. */
		return status < 0 ? status
		                  : refuse_substitutions(name, parser->at, end, parser->error);
	}
	size_t kept = *name == '$' ? 2 : 1;
	buf_add(&parser->entry, parser->at, kept);
	parser->at += kept;
	return 0;
}

/* What a backslash before `c` stands for, or '\0' if the two stay as they are. */
static char unescape(char c, bool quoted) {
	static const char escaped[] = "nrt\"\\$`", meant[] = "\n\r\t\"\\$`";
	if (!quoted) {
		return (char)(c == '$' || c == ' ' ? c : '\0');
	}
	const char *found = strchr(escaped, c);
	return (char)(found != nullptr ? meant[found - escaped] : '\0');
}

static int read_text(struct envfile_parser *parser, const char *end, bool quoted) {
	int status = 0;
	/* env_assign refuses what has grown too long. */
	while (status == 0 && parser->at < end && parser->entry.length <= ENVFILE_SIZE_MAX) {
		const char *at = parser->at;
		bool escapes = at[0] == '\\' && at + 1 < end;
		if (at[0] == '$') {
			status = read_dollar(parser, end);
		} else if (escapes && at[1] == '\n') {
			parser->at += 2;
		} else if (escapes && unescape(at[1], quoted) != '\0') {
			buf_add_char(&parser->entry, unescape(at[1], quoted));
			parser->at += 2;
		} else {
			buf_add_char(&parser->entry, *parser->at++);
		}
	}
	parser->at = end;
	return status;
}

/* `escapes` is whether \' stays inside single quotes. */
static int read_quoted(struct envfile_parser *parser, bool escapes) {
	char quote = *parser->at++;
	const char *end = parser->at;
	while (*end != quote && *end != '\0') {
		end += end[0] == '\\' &&
		                       (quote == '"' ? end[1] != '\0' : escapes && end[1] == quote)
		               ? 2
		               : 1;
	}
	if (*end == '\0') {
		return error_set(parser->error, EINVAL, "a quote (%c) is never closed", quote);
	}
	int status = quote == '"' ? read_text(parser, end, true) : 0;
	for (const char *at = parser->at; at < end; at++) {
		at += escapes && at[0] == '\\' && at[1] == quote;
		buf_add_char(&parser->entry, *at);
	}
	parser->at = end + 1;
	return status;
}

/* Quoted runs may follow each other, which is how shells write 'it'\''s'. */
static int read_quoted_runs(struct envfile_parser *parser, bool escapes) {
	int status = 0;
	while (status == 0) {
		if (*parser->at == '"' || *parser->at == '\'') {
			status = read_quoted(parser, escapes);
		} else if (strncmp(parser->at, "\\'", 2) == 0) {
			buf_add_char(&parser->entry, '\'');
			parser->at += 2;
		} else {
			break;
		}
	}
	if (status == 0 && !is_line_end(parser->at)) {
		return error_set(
			parser->error, EINVAL,
			"text follows the closing quote; put quotes round the whole value");
	}
	return status;
}

/* In 'it\'s' the backslash escapes, and in 'C:\dir\' it does not. */
static bool escapes_single_quotes(const char *value) {
	const char *end = value[0] == '\'' ? strchr(value + 1, '\'') : nullptr;
	return end != nullptr && end[-1] == '\\' && !is_line_end(end + 1) &&
	       strncmp(end + 1, "\\'", 2) != 0;
}

static const char *skip_export(const char *line) {
	bool exports = strncmp(line, "export", 6) == 0 && blanks_length(line + 6) > 0;
	return exports ? line + 6 + blanks_length(line + 6) : line;
}

/* A last backslash joins the next line, unless it ends a value such as C:\dir\ before another. */
static bool continues(const char *backslash) {
	const char *next = backslash + 2;
	if (backslash[1] != '\n' || is_line_end(next)) {
		return false;
	}
	next = skip_export(next + blanks_length(next));
	const char *equals = next + envfile_name_length(next);
	bool assigns = env_name_length(next) > 0 && equals[blanks_length(equals)] == '=';
	return !assigns || isblank((unsigned char)backslash[-1]) || backslash[-1] == ',';
}

/* A # after a blank starts a comment, but not inside quotes, as in {"color": "dark #333"}. */
static const char *end_of_bare_value(const char *at) {
	for (; *at != '\0' && *at != '\n'; at++) {
		if (*at == '#' &&
		    (isblank((unsigned char)at[-1]) || strncmp(at - 2, NO_BREAK_SPACE, 2) == 0)) {
			break;
		}
		if (*at == '\\' && continues(at)) {
			at++;
		} else if (*at == '"' && !isalnum((unsigned char)at[-1])) {
			const char *closing = at + 1 + strcspn(at + 1, "\"\n");
			at = *closing == '"' ? closing : at;
		}
	}
	return at;
}

/* A shell takes "export A=1 B=2" and "A=1; export A" as more than one value. */
static bool has_shell_syntax(const char *at, const char *end, bool exported) {
	for (; at < end; at++) {
		if (*at == ';' &&
		    skip_export(at + 1 + blanks_length(at + 1)) > at + 1 + blanks_length(at + 1)) {
			return true;
		}
		if (exported && *at == ' ' && isupper((unsigned char)at[1]) &&
		    at[1 + env_name_length(at + 1)] == '=') {
			return true;
		}
	}
	return false;
}

static int read_value(struct envfile_parser *parser, bool exported) {
	const char *start = parser->at + blanks_length(parser->at);
	parser->at = start;
	if (*start == '"' || *start == '\'') {
		return read_quoted_runs(parser, escapes_single_quotes(start));
	}
	const char *backtick = *start == '`' ? strchr(start + 1, '`') : nullptr;
	if (backtick != nullptr && is_line_end(backtick + 1)) {
		return error_set(parser->error, EINVAL,
		                 "backticks are quotes to some tools and a command to others; use "
		                 "' or \" instead");
	}
	if (strncmp(start, "“", 3) == 0 || strncmp(start, "‘", 3) == 0) {
		return error_set(
			parser->error, EINVAL,
			"it starts with a curly quote; type a plain one, or " LITERAL_ADVICE);
	}
	const char *end = start + trimmed_length(start, (size_t)(end_of_bare_value(start) - start));
	if (has_shell_syntax(start, end, exported)) {
		return error_set(
			parser->error, EINVAL,
			"one line sets one variable; use a line for each, or " LITERAL_ADVICE);
	}
	return read_text(parser, end, false);
}

int dotenv_read_assignment(struct envfile_parser *parser) {
	const char *name = skip_export(parser->at);
	size_t length = envfile_name_length(name);
	const char *equals = name + length + blanks_length(name + length);
	if (name > parser->at && length > 0 && (*equals == '\n' || *equals == '\0')) {
		return 0; /* "export KEY": every variable is exported anyway */
	}
	/* Several libraries also take YAML's "KEY: value". */
	bool is_yaml =
		length == env_name_length(name) && name[length] == ':' && name[length + 1] == ' ';
	if (length == 0 || *name == '-' || (*equals != '=' && !is_yaml)) {
		return error_set(
			parser->error, EINVAL,
			"this line is not KEY=value; put quotes round a value of several lines");
	}
	buf_add(&parser->entry, name, length);
	buf_add_char(&parser->entry, '=');
	bool exported = name > parser->at;
	parser->at = equals + 1;
	int status = read_value(parser, exported);
	if (status < 0) {
		return error_wrap(parser->error, -status, "the value of %.*s", (int)length, name);
	}
	return 0;
}
