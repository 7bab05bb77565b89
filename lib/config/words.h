/* Splitting, expanding and quoting words as a shell would. */
#ifndef CONFIG_WORDS_H
#define CONFIG_WORDS_H

#include "base/buf.h"
#include "base/error.h"
#include "base/strv.h"

struct env;

/*
 * Splits a command and expands its variables. Only ${NAME[@]} splits a value into words. A variable
 * that is not set gives -ENOKEY.
 */
[[nodiscard]] int words_expand(const char *command, const struct env *env, struct strv *words,
                               struct error *error);
/*
 * Expands the variables of a value that is one piece of text, such as a probe's URL. Quotes round
 * the whole of it are removed, so it reads what words_quote writes; other quotes stay.
 */
[[nodiscard]] int words_expand_text(const char *text, const struct env *env, struct buf *out,
                                    struct error *error);
/* Expands the one variable whose `$` is at `*text`, and moves `*text` past it. */
[[nodiscard]] int words_expand_variable(const char **text, const struct env *env, struct buf *out,
                                        struct error *error);
/* Splits by quotes and backslashes alone: `$` and shell operators are plain text. */
[[nodiscard]] int words_split(const char *line, struct strv *words, struct error *error);
/* Adds `word` in a form that both words_split and words_expand read back unchanged. */
void words_quote(struct buf *out, const char *word);

#endif
