/* Cuts a config's text into lines and values, in place: comments go, continued lines are joined. */
#ifndef CONFIG_LINES_H
#define CONFIG_LINES_H

#include "base/util.h"

struct lines {
	char *next; /* nullptr at the end */
	unsigned number;
};

enum value_syntax {
	SYNTAX_TEXT,    /* a continued line goes on with no space, and a lone apostrophe is text */
	SYNTAX_WORDS,   /* a continued line starts a new word */
	SYNTAX_COMMAND, /* likewise; quotes are a shell's, and ';' starts no comment */
};

/* The next line without the blanks round it, or nullptr. */
char *lines_next(struct lines *lines);
/* The value that starts at `rest`, just after the '=' in the last line, with its continuations. */
char *lines_take_value(struct lines *lines, char *rest, enum value_syntax syntax);

static inline bool line_is_comment(const char *line) {
	return line[0] == '#' || line[0] == ';';
}

#endif
