#include "config/envfile.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "config/textfile.h"
#include "config/words.h"

struct parser {
	const char *at;
	struct env *env; /* nullptr: variables stay as written, and are digested */
	struct strv *digests;
	struct buf entry; /* "KEY=value" */
	struct error *error;
};

size_t envfile_name_length(const char *text) {
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80 ||
	       (text[length] != '\0' && strchr("_.-", text[length]) != nullptr)) {
		if (blanks_length(text + length) > 0) {
			break;
		}
		length++;
	}
	return length;
}

/* Passwords are full of dollar signs, so a bare $NAME counts only where NAME is set. */
static int read_dollar(struct parser *parser, const char *end) {
	const char *name = parser->at + 1;
	size_t length = env_name_length(name);
	if (parser->env == nullptr) {
		/* Tells it from a dollar sign that is quoted or escaped. */
		buf_add_char(&parser->entry, '\0');
	} else if (*name == '{' || (length > 0 && env_find(parser->env, name, length) != nullptr)) {
		int status = words_expand_variable(&parser->at, parser->env, &parser->entry,
		                                   parser->error);
		if (status == 0 && parser->at > end) {
			return error_set(parser->error, EINVAL, "a ${ is never closed");
		}
		return status;
	}
	size_t kept = *name == '$' ? 2 : 1;
	buf_add(&parser->entry, parser->at, kept);
	parser->at += kept;
	return 0;
}

static int read_text(struct parser *parser, const char *end, bool escapes) {
	static const char escaped[] = "nrt\"\\$`", meant[] = "\n\r\t\"\\$`";
	int status = 0;
	/* env_assign refuses what has grown too long. */
	while (status == 0 && parser->at < end && parser->entry.length <= ENVFILE_SIZE_MAX) {
		const char *at = parser->at;
		const char *escape = escapes && at[0] == '\\' ? strchr(escaped, at[1]) : nullptr;
		if (at[0] == '$') {
			status = read_dollar(parser, end);
		} else {
			buf_add(&parser->entry, escape != nullptr ? &meant[escape - escaped] : at,
			        1);
			parser->at += escape != nullptr ? 2 : 1;
		}
	}
	parser->at = end;
	return status;
}

static int read_quoted(struct parser *parser) {
	char quote = *parser->at++;
	const char *end = parser->at;
	while (*end != quote && *end != '\0') {
		end += quote == '"' && end[0] == '\\' && end[1] != '\0' ? 2 : 1;
	}
	if (*end == '\0') {
		return error_set(parser->error, EINVAL, "a quote (%c) is never closed", quote);
	}
	int status = 0;
	if (quote == '"') {
		status = read_text(parser, end, true);
	} else {
		buf_add(&parser->entry, parser->at, (size_t)(end - parser->at));
	}
	parser->at = end + 1;
	return status;
}

/* Quoted runs may follow each other, which is how shells write 'it'\''s'. */
static int read_quoted_runs(struct parser *parser) {
	int status = 0;
	while (status == 0) {
		if (*parser->at == '"' || *parser->at == '\'') {
			status = read_quoted(parser);
		} else if (strncmp(parser->at, "\\'", 2) == 0) {
			buf_add_char(&parser->entry, '\'');
			parser->at += 2;
		} else {
			break;
		}
	}
	char next = parser->at[blanks_length(parser->at)];
	if (status == 0 && next != '\0' && next != '\n' && next != '#') {
		return error_set(
			parser->error, EINVAL,
			"text follows the closing quote; put quotes round the whole value");
	}
	return status;
}

static int read_value(struct parser *parser) {
	const char *start = parser->at + blanks_length(parser->at), *end = start;
	parser->at = start;
	if (*start == '"' || *start == '\'') {
		return read_quoted_runs(parser);
	}
	while (*end != '\0' && *end != '\n' && !(*end == '#' && isblank((unsigned char)end[-1]))) {
		end++;
	}
	return read_text(parser, start + trimmed_length(start, (size_t)(end - start)), false);
}

static int read_assignment(struct parser *parser) {
	const char *name = parser->at;
	if (strncmp(name, "export", 6) == 0 && blanks_length(name + 6) > 0) {
		name += 6 + blanks_length(name + 6);
	}
	size_t length = envfile_name_length(name);
	const char *equals = name + length + blanks_length(name + length);
	if (name > parser->at && length > 0 && (*equals == '\n' || *equals == '\0')) {
		return 0; /* "export KEY": every variable is exported anyway */
	}
	if (length == 0 || *equals != '=') {
		return error_set(
			parser->error, EINVAL,
			"this line is not KEY=value; put quotes round a value of several lines");
	}
	buf_clear(&parser->entry);
	buf_add(&parser->entry, name, length);
	buf_add_char(&parser->entry, '=');
	parser->at = equals + 1;
	int status = read_value(parser);
	if (status < 0) {
		return error_wrap(parser->error, -status, "the value of %.*s", (int)length, name);
	}
	if (parser->entry.failed) {
		return error_no_memory(parser->error);
	}
	if (parser->env != nullptr) {
		return env_assign(parser->env, &parser->entry, parser->error);
	}
	struct buf digest = {0};
	buf_printf(&digest, "%.*s=%" PRIx64, (int)length, name, hash_text(parser->entry.data));
	if (strlen(parser->entry.data) < parser->entry.length) {
		buf_printf(&digest, ":%" PRIx64,
		           hash_add(HASH_START, parser->entry.data, parser->entry.length));
	}
	return strv_take(parser->digests, buf_take(&digest)) < 0 ? error_no_memory(parser->error)
	                                                         : 0;
}

static int parse(struct parser *parser, const char *file) {
	const char *text = parser->at, *line = text;
	int status = 0;
	for (unsigned count = 0; status == 0 && *parser->at != '\0';) {
		line = parser->at += blanks_length(parser->at);
		if (strchr("#;\n", *line) == nullptr) {
			status = ++count <= ENVFILE_VARIABLES_MAX
			                 ? read_assignment(parser)
			                 : error_set(parser->error, E2BIG,
			                             "an env file may set at most %d variables",
			                             ENVFILE_VARIABLES_MAX);
		}
		parser->at = strchrnul(parser->at, '\n');
		parser->at += *parser->at == '\n';
	}
	buf_finish(&parser->entry);
	if (status == 0) {
		return 0;
	}
	unsigned number = 1;
	for (; text < line; text++) {
		number += *text == '\n';
	}
	return error_wrap(parser->error, -status, "%s:%u", envfile_path(file), number);
}

int envfile_apply(const char *file, const char *text, struct env *env, struct error *error) {
	return parse(&(struct parser){.at = text, .env = env, .error = error}, file);
}

int envfile_digest(const char *file, const char *text, struct strv *digests, struct error *error) {
	return parse(&(struct parser){.at = text, .digests = digests, .error = error}, file);
}

int envfile_read(const char *file, struct buf *text, struct error *error) {
	struct textfile source = {.path = envfile_path(file), .size_max = ENVFILE_SIZE_MAX};
	int status = textfile_read(&source, text, error);
	if (status == 0 || (file[0] == '-' && (status == -ENOENT || status == -ENOTDIR))) {
		return 0;
	}
	if (source.faulty_line > 0) {
		return error_wrap(error, -status, "%s:%u", source.path, source.faulty_line);
	}
	return error_wrap(error, -status, "the env file %s", source.path);
}
