#include "control/help.h"

#include <errno.h>
#include <string.h>

#include "config/keys.h"

constexpr int COMMAND_COLUMN = 19;
constexpr int OPTION_COLUMN = 24;
constexpr int KEY_COLUMN = 31;
constexpr int TERMINAL_WIDTH = 80;

/* Goes to a column of the line that began at `start`, or of a new one if it is past that. */
static void move_to(struct buf *text, size_t start, size_t column) {
	size_t width = text->length - start;
	if (width + 2 > column) {
		buf_printf(text, "\n%*s", (int)column, "");
	} else {
		buf_printf(text, "%*s", (int)(column - width), "");
	}
}

/* Adds words, which start at `column` and wrap to it, and a newline. */
static void add_wrapped(struct buf *text, const char *words, size_t column) {
	size_t room = TERMINAL_WIDTH - column;
	const char *space;
	while (strlen(words) > room && (space = memrchr(words, ' ', room + 1)) != nullptr) {
		buf_printf(text, "%.*s\n%*s", (int)(space - words), words, (int)column, "");
		words = space + 1;
	}
	buf_printf(text, "%s\n", words);
}

static void add_options(struct buf *text, unsigned options) {
	buf_add_text(text, "\nOptions:\n");
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct command_option *option = &command_options[id];
		if (!(options & 1U << id) || option->summary == nullptr) {
			continue;
		}
		size_t start = text->length;
		if (option->letter != 0) {
			buf_printf(text, "  -%c, ", option->letter);
		} else {
			buf_add_text(text, "      ");
		}
		buf_printf(text, "--%s %s", option->name,
		           option->value != nullptr ? option->value : "");
		move_to(text, start, OPTION_COLUMN);
		add_wrapped(text, option->summary, OPTION_COLUMN);
	}
}

static void add_keys(struct buf *text) {
	buf_add_text(text, "\nKeys of a wrapped command, as in lastcall.ini(5):\n");
	for (const struct key *key = config_keys; key < config_keys + KEY_COUNT; key++) {
		if ((key->flags & KEY_NO_OPTION) || key_id(key) == KEY_SOCKET) {
			continue;
		}
		size_t start = text->length;
		buf_printf(text, "  %s %s", key_option(key->name).text, key->hint);
		move_to(text, start, KEY_COLUMN);
		[[gnu::cleanup(buf_finish)]] struct buf words = {0};
		buf_printf(&words, "%s (%s)", key->help, key->default_text);
		add_wrapped(text, buf_text(&words), KEY_COLUMN);
	}
}

static void describe(enum command_id id, struct buf *text) {
	const struct command *command = &commands[id];
	buf_printf(text, "Usage: lastcall %s%s%s\n\n%s.\n%s\n", command->name,
	           command->synopsis[0] != '\0' ? " " : "", command->synopsis, command->summary,
	           command->details);
	if (command->alias != nullptr) {
		buf_printf(text, "`%s` is the same command.\n", command->alias);
	}
	if (command->operands == OPERANDS_SERVICES || command->operands == OPERANDS_ANY_SERVICES ||
	    command->operands == OPERANDS_SIGNAL_AND_SERVICES ||
	    command->operands == OPERANDS_SERVICE_AND_COMMAND) {
		buf_add_text(text,
		             "NAME is a service, such as web, or one instance, such as web:0.\n");
	}
	unsigned options = command->options | OPTION_BIT(HELP);
	if (!command->local || id == COMMAND_RUN) {
		options |= OPTION_BIT(CONFIG) | OPTION_BIT(SOCKET);
	}
	add_options(text, id == COMMAND_CHECK ? options | OPTION_BIT(CONFIG) : options);
	if (id == COMMAND_RUN) {
		add_keys(text);
	}
}

void help_overview(struct buf *text) {
	buf_add_text(text, "Usage: lastcall COMMAND [OPTION]... [NAME]...\n\n"
	                   "Runs services, stops them gracefully and upgrades them without losing "
	                   "a request.\n\nCommands:\n");
	for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
		size_t start = text->length;
		buf_printf(text, "  %s", commands[id].name);
		if (commands[id].alias != nullptr) {
			buf_printf(text, ", %s", commands[id].alias);
		}
		move_to(text, start, COMMAND_COLUMN);
		add_wrapped(text, commands[id].summary, COMMAND_COLUMN);
	}
	add_options(text, OPTIONS_OF_CLI);
	buf_add_text(text, "\nMore: `lastcall COMMAND --help`, lastcall(1) and lastcall.ini(5).\n");
}

bool help_wanted(const struct invocation *invocation) {
	return invocation->id == COMMAND_HELP || invocation_has(invocation, OPTION_HELP) ||
	       invocation_has(invocation, OPTION_VERSION);
}

int help_answer(const struct invocation *invocation, struct buf *text, struct error *error) {
	if (invocation_has(invocation, OPTION_VERSION)) {
		buf_add_text(text, "lastcall " LASTCALL_VERSION "\n");
		return 0;
	}
	enum command_id id = invocation->id;
	if (id == COMMAND_HELP && invocation->operand_count > 0) {
		id = command_find(invocation->operands[0], error);
		if (id == COMMAND_COUNT) {
			return -EINVAL;
		}
	} else if (id == COMMAND_HELP && !invocation_has(invocation, OPTION_HELP)) {
		id = COMMAND_COUNT;
	}
	if (id == COMMAND_COUNT) {
		help_overview(text);
	} else {
		describe(id, text);
	}
	return 0;
}
