#include "config/lines.h"

#include <ctype.h>
#include <string.h>

#include "config/textfile.h"

char *lines_next(struct lines *lines) {
	char *line = lines->next;
	if (line == nullptr) {
		return nullptr;
	}
	char *end = strchrnul(line, '\n');
	lines->next = *end != '\0' ? end + 1 : nullptr;
	lines->number++;
	line += blanks_length(line);
	line[trimmed_length(line, (size_t)(end - line))] = '\0';
	return line;
}

static bool is_continued(const char *line, size_t length) {
	size_t count = 0;
	while (count < length && line[length - count - 1] == '\\') {
		count++;
	}
	return count % 2 == 1;
}

static bool opens_quote(const char *line, size_t at, size_t length, enum value_syntax syntax) {
	if (line[at] != '"' && line[at] != '\'') {
		return false;
	}
	return syntax == SYNTAX_COMMAND ||
	       ((at == 0 || !isalnum((unsigned char)line[at - 1])) &&
	        (line[length - 1] == '\\' || strchr(line + at + 1, line[at]) != nullptr));
}

/* The length of `line` up to its comment. `*quote` carries an open quote from line to line. */
static size_t measure(const char *line, enum value_syntax syntax, char *quote) {
	size_t length = strlen(line);
	for (size_t at = 0; (at += strcspn(line + at, "\\\"'#;")) < length; at++) {
		char c = line[at];
		if (c == '\\') {
			at += at + 1 < length &&
			      (*quote == '"' || (*quote == '\0' && syntax == SYNTAX_COMMAND));
		} else if (*quote != '\0') {
			*quote = (char)(c == *quote ? '\0' : *quote);
		} else if (opens_quote(line, at, length, syntax)) {
			*quote = c;
		} else if ((c == '#' || (c == ';' && syntax != SYNTAX_COMMAND)) &&
		           trimmed_length(line, at) < at) {
			return trimmed_length(line, at);
		}
	}
	return length;
}

char *lines_take_value(struct lines *lines, char *rest, enum value_syntax syntax) {
	char *end = rest, quote = '\0';
	const char *line = rest;
	do {
		size_t length = measure(line, syntax, &quote);
		bool continued = is_continued(line, length);
		memmove(end, line, length);
		end += length - continued;
		if (!continued) {
			break;
		}
		if (syntax != SYNTAX_TEXT && quote == '\0' && end > rest && end[-1] != ' ') {
			*end++ = ' ';
		}
		/* One line among several can be commented out. */
		do {
			line = lines_next(lines);
		} while (line != nullptr && quote == '\0' && line_is_comment(line));
	} while (line != nullptr);
	rest[trimmed_length(rest, (size_t)(end - rest))] = '\0';
	return rest + blanks_length(rest);
}
