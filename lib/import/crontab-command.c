/* The command of a crontab's entry: a line for a shell, and after a `%`, that shell's input. */
#include <ctype.h>
#include <string.h>

#include "import/crontab.h"
#include "import/quote.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@% "
/* These only prepare for the command that matters, which follows `&&`, `||` or `;`. */
#define PREPARATIONS "cd test [ . source export sleep umask command"
/* These run a program that their arguments name. */
#define LAUNCHERS                                                                                  \
	"env exec nice ionice nohup timeout chronic sh bash php python python3 perl ruby node"

/* The text up to the next `%` that has no backslash. `*rest` is nullptr after the last. */
static const char *next_piece(struct job *job, const char **rest) {
	struct buf piece = {};
	const char *at = *rest;
	for (; *at != '\0' && *at != '%'; at++) {
		if (at[0] == '\\' && at[1] != '\0') {
			at++;
			buf_add_text(&piece, *at == '%' ? "" : "\\");
		}
		buf_add_char(&piece, *at);
	}
	*rest = *at == '%' ? at + 1 : nullptr;
	return job_keep(job, &piece);
}

/* Pipes the lines in `input` to the shell that `words` starts. cron ends the last line too. */
static const char *quote_with_input(struct job *job, const struct strv *words, const char *input) {
	[[gnu::cleanup(strv_finish)]] struct strv lines = {};
	while (input != nullptr && *input != '\0') {
		job_add_word(job, &lines, next_piece(job, &input));
	}
	struct buf script = {};
	buf_add_text(&script, "printf \"%s\\n\" ");
	add_shell_words(&script, &lines);
	buf_add_text(&script, " | ");
	add_shell_words(&script, words);
	return quote_script(job, "/bin/sh -c", job_keep(job, &script));
}

void crontab_set_command(struct block *block, struct item *entry, const char *command,
                         const char *shell) {
	struct job *job = block->outline->job;
	const char *input = command, *script = next_piece(job, &input);
	[[gnu::cleanup(strv_finish)]] struct strv words = {};
	job_add_word(job, &words, shell);
	job_add_word(job, &words, "-c");
	job_add_word(job, &words, script);
	if (input != nullptr && *input != '\0') {
		block_comment(
			block, entry,
			"# As under cron, the text after a % that has no backslash is input.\n");
		command = quote_with_input(job, &words, input);
	} else if (script[0] == '/' && script[strspn(script, PLAIN_CHARACTERS)] == '\0') {
		command = script;
	} else {
		command = quote_command(job, &words);
	}
	block_set(block, entry, "command", command);
}

const char *crontab_command_name(struct job *job, const char *command) {
	bool preparing = false;
	for (const char *at = command; *(at += strspn(at, BLANKS "\"'({")) != '\0';) {
		size_t length = strcspn(at, BLANKS "\"';&|<>()%");
		const char *word = job_copy(job, at, length), *file = basename(word);
		if (length == 0) {
			preparing &= strchr(";&|", *at) == nullptr;
		} else if (is_one_of(word, PREPARATIONS)) {
			preparing = true;
		} else if (!preparing && isalpha((unsigned char)file[0]) &&
		           strpbrk(word, "=$`\\") == nullptr && !is_one_of(file, LAUNCHERS)) {
			return job_copy(job, file, strcspn(file, ".*?[]{}!#~^,:"));
		}
		at += length > 0 ? length : 1;
	}
	return "job";
}
