/*
 * The syntax of EnvironmentFile in systemd.exec(5): no variables, no comment after a value, and a
 * line that is no assignment is skipped.
 */
#include <string.h>

#include "config/envfile_syntax.h"

#define BLANKS " \t"

/* A quote that is never closed runs to the end of the file. */
static void read_quoted(struct envfile_parser *parser) {
	const char *at = parser->at;
	char quote = *at++;
	for (; *at != quote && *at != '\0'; at++) {
		bool escapes = quote == '"' && at[0] == '\\' && at[1] != '\0' &&
		               strchr("\"\\`$\n", at[1]) != nullptr;
		at += escapes;
		if (!escapes || *at != '\n') {
			buf_add_char(&parser->entry, *at);
		}
	}
	parser->at = at + (*at == quote);
}

static void read_bare(struct envfile_parser *parser) {
	while (*parser->at != '\0' && *parser->at != '\n') {
		const char *at = parser->at;
		size_t blanks = strspn(at, BLANKS);
		if (blanks > 0) {
			parser->at += blanks;
			buf_add(&parser->entry, at,
			        at[blanks] != '\0' && at[blanks] != '\n' ? blanks : 0);
		} else if (*at == '\\') {
			parser->at += at[1] != '\0' ? 2 : 1;
			buf_add(&parser->entry, at + 1, at[1] != '\0' && at[1] != '\n');
		} else {
			buf_add_char(&parser->entry, *parser->at++);
		}
	}
}

void systemd_env_read_assignment(struct envfile_parser *parser) {
	const char *name = parser->at, *equals = name + strcspn(name, "=\n");
	if (*equals != '=') {
		return;
	}
	size_t length = env_name_length(name);
	buf_add(&parser->entry, name, length);
	buf_add_char(&parser->entry, '=');
	parser->at = equals + 1;
	while (*(parser->at += strspn(parser->at, BLANKS)) == '"' || *parser->at == '\'') {
		read_quoted(parser);
	}
	read_bare(parser);
	/* It skips an invalid name, as "export A" is to it. */
	if (!parser->entry.failed &&
	    (length == 0 || name + length + strspn(name + length, BLANKS) != equals)) {
		buf_clear(&parser->entry);
	}
}
