/*
 * A Procfile, as foreman and Heroku run it: each line through a shell, with the variables of
 * `.env` and a $PORT, and `release` before the rest. The shell is kept only where it does
 * something.
 */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "config/env.h"
#include "import/formats.h"
#include "import/quote.h"

constexpr int FIRST_PORT = 5000;
constexpr int PORT_STEP = 100;
/* Any more in front of a command are left to the shell. */
constexpr int ASSIGNMENTS_MAX = 64;
#define SHELL_WORDS                                                                                \
	"if for while until case ! . : cd source export unset set eval exec trap ulimit umask "    \
	"command time wait exit"

size_t procfile_name_length(const char *line) {
	size_t length = 0;
	while (isalnum((unsigned char)line[length]) ||
	       (line[length] && strchr("_-.", line[length]))) {
		length++;
	}
	const char *colon = line + length + strspn(line + length, " \t");
	return *colon == ':' && colon[1] != '\0' ? length : 0;
}

/* What a command asks of the shell. */
struct needs {
	bool operators; /* it is more than one command */
	bool expansion; /* that lastcall does not do, or does otherwise */
};

/*
 * The length of $PORT or of ${NAME:-word}, or 0. Other variables may be unset or hold several
 * words, which only a shell takes as meant.
 */
static size_t plain_variable_length(const char *text) {
	bool braces = text[1] == '{';
	const char *name = text + 1 + braces, *end = name + env_name_length(name);
	const char *fallback = braces && end > name ? after_prefix(end, ":-") : nullptr;
	if (fallback != nullptr) {
		end = fallback + strcspn(fallback, "}$`'\"\\;|&<>()*?[~#" BLANKS);
	}
	if (fallback != nullptr ? end == fallback : after_prefix(name, "PORT") != end) {
		return 0;
	}
	return !braces || *end == '}' ? (size_t)(end - text) + braces : 0;
}

static struct needs scan(const char *command) {
	struct needs needs = {0};
	char quote = '\0';
	for (const char *at = command; *at != '\0'; at++) {
		if (*at == quote) {
			quote = '\0';
		} else if (quote == '\'') {
			continue;
		} else if (*at == '$' && plain_variable_length(at) > 0) {
			at += plain_variable_length(at) - 1;
		} else if (strchr("$`\\", *at) != nullptr) {
			needs.expansion = true;
			at += *at == '\\' && at[1] != '\0';
		} else if (quote == '\0' && (*at == '"' || *at == '\'')) {
			quote = *at;
		} else if (quote == '\0') {
			needs.operators |= strchr(";|&()", *at) != nullptr;
			needs.expansion |= strchr("<>*?[{~#", *at) != nullptr;
		}
	}
	needs.expansion |= quote != '\0';
	return needs;
}

/* Turns each `NAME=value` in front of the command into an `env` line, and returns the rest. */
static const char *import_assignments(struct block *block, struct item *item) {
	struct job *job = block->outline->job;
	const char *at = item->value;
	/* A shell expands the command's variables before it assigns. */
	bool has_variables = strchr(at, '$') != nullptr;
	for (size_t name, count = 0;
	     count < ASSIGNMENTS_MAX && (name = env_name_length(at)) > 0 && at[name] == '=';
	     count++) {
		size_t length = strcspn(at, "'\"$`\\~" BLANKS);
		const char *next = at + length + strspn(at + length, BLANKS);
		const char *variable = job_copy(job, at, name);
		if (next == at + length || (has_variables && strstr(next, variable) != nullptr)) {
			break;
		}
		block_set(
			block, item, "env",
			quote_env(job, variable, job_copy(job, at + name + 1, length - name - 1)));
		at = next;
	}
	return at;
}

static const char *import_command(struct block *block, struct item *item) {
	struct job *job = block->outline->job;
	struct needs needs = scan(item->value);
	const char *command = needs.operators ? item->value : import_assignments(block, item);
	const char *first = job_copy(job, command, strcspn(command, BLANKS));
	bool shell_word = is_one_of(first, SHELL_WORDS) || strchr(first, '=') != nullptr;
	if (!needs.operators && !needs.expansion && !shell_word) {
		return command;
	}
	/* Heroku's shell is bash. */
	bool bash = strstr(command, "source ") || strstr(command, "[[") || strstr(command, "&>") ||
	            strstr(command, "<(");
	bool exec = !needs.operators && !shell_word && command[0] != '#';
	return quote_script(job, bash ? "bash -c" : "sh -c",
	                    job_printf(job, "%s%s", exec ? "exec " : "", command));
}

/* A line that names no process is noted, where foreman skips it. */
static void read_processes(struct outline *outline, char *text, struct section *processes) {
	struct job *job = outline->job;
	struct source source = {.file = job->path};
	source.rest = text;
	for (char *line; (line = source_line(&source)) != nullptr;) {
		line = trim(line);
		if (line[0] == '\0' || line[0] == '#') {
			source_comment(&source, line);
			continue;
		}
		struct item *item = source_item(job, &source, line);
		size_t length = procfile_name_length(line);
		if (item != nullptr && length == 0) {
			block_note(&outline->top, item, "left out: it is not `name: command`");
		} else if (item != nullptr) {
			item->value = trim(strchr(line, ':') + 1);
			line[length] = '\0';
			list_append(&processes->items, &item->link);
		}
	}
	outline->last_comment =
		source.comment.length > 0 ? job_keep(job, &source.comment) : nullptr;
}

static void import_folder(struct outline *outline) {
	struct job *job = outline->job;
	if (job->for_terminal || strcmp(job->folder, job_folder_of(job, "Procfile")) == 0) {
		block_set(&outline->defaults, nullptr, "env_file", "-.env");
		return;
	}
	block_set(&outline->defaults, nullptr, "directory", quote_value(job, job->folder));
	block_set(&outline->defaults, nullptr, "env_file",
	          quote_value(job, job_printf(job, "-%s/.env", job->folder)));
}

/* The $PORT of .env, or else of this process. A fault in .env is left for the config to report. */
static int64_t first_port(struct job *job) {
	[[gnu::cleanup(env_finish)]] struct env env = {};
	struct error error;
	int64_t port = FIRST_PORT;
	if (env_start(&env, &(struct env_layers){.inherited = environ}, &error) < 0 ||
	    env_add_file(&env, job_printf(job, "-%s/.env", job->folder), &error) < 0) {
		return port;
	}
	const char *given = env_get(&env, "PORT");
	if (given != nullptr && given[0] != '\0' &&
	    parse_number(given, 1, UINT16_MAX, &port, &error) < 0) {
		job_fail(job, nullptr, "$PORT is not a number from 1 to 65535");
	}
	return port;
}

/* As under foreman, the end of any process ends them all. */
static void import_for_terminal(struct block *block, bool is_release) {
	block_set(block, nullptr, "env",
	          quote_env(block->outline->job, "PS",
	                    job_printf(block->outline->job, "%s.1", block->name)));
	block_set(block, nullptr, "tty", "yes");
	if (!is_release) {
		block_set(block, nullptr, "essential", "yes");
	}
}

void import_procfile(struct outline *outline, char *text) {
	struct job *job = outline->job;
	struct section processes = {0};
	list_init(&processes.items);
	read_processes(outline, text, &processes);
	if (list_empty(&processes.items)) {
		job_fail(job, nullptr, "nothing to import: no line is of the form `name: command`");
		return;
	}
	import_folder(outline);
	const struct item *release = section_take(&processes, "release");
	const struct item *web = section_take(&processes, "web");
	web = web != nullptr ? web : item_of(processes.items.next);
	/* Both foreman and Heroku leave input open, and signal every process of a line. */
	block_set(&outline->defaults, nullptr, "stdin", "open");
	block_set(&outline->defaults, nullptr, "stop_group", "yes");
	int64_t port = job->for_terminal ? first_port(job) : FIRST_PORT + PORT_STEP;
	list_for_each (link, &processes.items) {
		struct item *item = item_of(link);
		struct block *block = outline_service(outline, item, item->key);
		if (block == nullptr) {
			return;
		}
		if (strcmp(item->key, "release") == 0) {
			block_set(block, item, "type", "oneshot");
		} else if (release != nullptr) {
			block_set(block, nullptr, "needs", "release");
		}
		/* It comes first, because an assignment in front of the command wins. */
		if (item == web && !job->for_terminal) {
			block_set(block, item, "env",
			          job_printf(job, "PORT=${PORT:-%d}", FIRST_PORT));
		} else {
			block_set(block, item, "env", job_printf(job, "PORT=%" PRId64, port));
			port += PORT_STEP;
		}
		block_set(block, item, "command", import_command(block, item));
		if (job->for_terminal) {
			import_for_terminal(block, strcmp(item->key, "release") == 0);
		}
	}
}
