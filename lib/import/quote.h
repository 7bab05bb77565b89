/*
 * From an importer's text to the syntax of a lastcall config, or of sh. In that text every
 * character stands for itself, and a variable is its name between two marks, which no source file
 * may hold. The name may be followed by `:-default`.
 */
#ifndef IMPORT_QUOTE_H
#define IMPORT_QUOTE_H

#include "import/job.h"

constexpr char MARK_VARIABLE = '\1';
constexpr char MARK_SPLIT = '\2'; /* a variable whose value the original splits into words */
constexpr char MARK_END = '\3';
#define MARKS "\1\2\3"
#define VARIABLE(name) "\1" name "\3"

bool has_variable(const char *text);
bool is_variable_name(const char *text);
void add_variable(struct buf *out, char mark, const char *name);

/* For a key that takes one piece of text. */
const char *quote_value(struct job *job, const char *text);
/* For `env`. */
const char *quote_env(struct job *job, const char *name, const char *value);
/* A config cannot hold one, so such words go through sh. */
bool has_line_break(const struct strv *words);
/* For a key that takes a command. */
const char *quote_command(struct job *job, const struct strv *words);
/* For a script, where quotes in the value of a MARK_SPLIT variable are only text. */
void add_shell_words(struct buf *script, const struct strv *words);
/* The command that runs `script` with `shell`, such as "sh -c". */
const char *quote_script(struct job *job, const char *shell, const char *script);

#endif
