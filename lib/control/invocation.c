/* From words to a checked request, and back. Options may stand anywhere among the words. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/suggest.h"
#include "base/units.h"
#include "config/keys.h"
#include "config/words.h"
#include "control/command.h"
#include "control/since.h"
#include "os/clock.h"

struct parser {
	struct invocation *invocation;
	char **next;
	unsigned common;
	struct error *error;
};

static unsigned allowed_options(const struct parser *parser) {
	enum command_id id = parser->invocation->id;
	return parser->common | (id != COMMAND_COUNT ? commands[id].options : 0);
}

static enum option_id find_option(const char *name, size_t length) {
	enum option_id id = 0;
	while (id < OPTION_COUNT && (strncmp(command_options[id].name, name, length) != 0 ||
	                             command_options[id].name[length] != '\0')) {
		id++;
	}
	return id;
}

static int refuse_option(const struct parser *parser, const char *dashes, const char *name) {
	struct suggestion suggestion = {.typed = name};
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		if ((allowed_options(parser) & 1U << id) &&
		    command_options[id].summary != nullptr) {
			suggestion_offer(&suggestion, command_options[id].name);
		}
	}
	if (suggestion.best != nullptr) {
		return error_set(parser->error, EINVAL, "unknown option %s%s; did you mean --%s?",
		                 dashes, name, suggestion.best);
	}
	enum command_id id = parser->invocation->id;
	if (id == COMMAND_COUNT) {
		return error_set(parser->error, EINVAL,
		                 "unknown option %s%s; see `lastcall --help`", dashes, name);
	}
	return error_set(parser->error, EINVAL, "%s has no option %s%s; see `lastcall %s --help`",
	                 commands[id].name, dashes, name, commands[id].name);
}

/* `value` is what was joined to the option, or nullptr. */
static int take_option(struct parser *parser, enum option_id id, const char *value) {
	const struct command_option *option = &command_options[id];
	if (option->value == nullptr) {
		parser->invocation->given[id] = "";
		return value == nullptr ? 0
		                        : error_set(parser->error, EINVAL, "--%s takes no value",
		                                    option->name);
	}
	if (value == nullptr && *parser->next != nullptr) {
		value = *parser->next++;
	}
	if (value == nullptr || value[0] == '\0') {
		return error_set(parser->error, EINVAL, "--%s needs a value: --%s %s", option->name,
		                 option->name, option->value);
	}
	parser->invocation->given[id] = value;
	return 0;
}

static void take_operand(struct parser *parser, char *word) {
	parser->invocation->operands[parser->invocation->operand_count++] = word;
}

static int parse_long(struct parser *parser, char *word) {
	const char *name = word + 2;
	size_t length = strcspn(name, "=");
	const char *value = name[length] == '=' ? name + length + 1 : nullptr;
	enum option_id id = find_option(name, length);
	if (parser->invocation->id == COMMAND_RUN && !(allowed_options(parser) & 1U << id)) {
		/* One of the config's keys, which config_wrap will judge. */
		take_operand(parser, word);
		const struct key *key = key_find(name, length);
		const char *next = *parser->next;
		bool bare = key != nullptr && (key->flags & KEY_BOOLEAN) && next != nullptr &&
		            next[0] == '-';
		if (value == nullptr && next != nullptr && strcmp(next, "--") != 0 && !bare) {
			take_operand(parser, *parser->next++);
		}
		return 0;
	}
	return id == OPTION_COUNT ? refuse_option(parser, "--", name)
	                          : take_option(parser, id, value);
}

/* -f, -n 5, -n5 and -fn5. */
static int parse_letters(struct parser *parser, const char *word) {
	for (const char *at = word + 1; *at != '\0'; at++) {
		enum option_id id = 0;
		while (id < OPTION_COUNT && command_options[id].letter != *at) {
			id++;
		}
		if (id == OPTION_COUNT) {
			return refuse_option(parser, "-", word + 1);
		}
		if (command_options[id].value != nullptr) {
			return take_option(parser, id, at[1] != '\0' ? at + 1 : nullptr);
		}
		take_option(parser, id, nullptr);
	}
	return 0;
}

static int parse_plain(struct parser *parser, char *word) {
	struct invocation *invocation = parser->invocation;
	if (invocation->id == COMMAND_COUNT) {
		invocation->id = command_find(word, parser->error);
		return invocation->id == COMMAND_COUNT ? -EINVAL : 0;
	}
	if (invocation->id == COMMAND_RUN) {
		return error_set(parser->error, EINVAL,
		                 "write `run -- %s` to wrap a command, or `run -c %s` for a config",
		                 word, word);
	}
	take_operand(parser, word);
	return 0;
}

/* What follows the service's name in `exec` is the command, with options of its own. */
static bool expects_command(const struct invocation *invocation) {
	return invocation->id == COMMAND_EXEC && invocation->operand_count == 1;
}

static int parse_words(struct parser *parser) {
	bool options_ended = false;
	int status = 0;
	while (status == 0 && *parser->next != nullptr) {
		char *word = *parser->next++;
		bool plain = options_ended || word[0] != '-' || word[1] == '\0';
		if (expects_command(parser->invocation) && (plain || strcmp(word, "--") == 0)) {
			parser->invocation->wrapped = parser->next - (strcmp(word, "--") != 0);
			break;
		}
		if (plain) {
			status = parse_plain(parser, word);
		} else if (word[1] != '-') {
			status = parse_letters(parser, word);
		} else if (word[2] != '\0') {
			status = parse_long(parser, word);
		} else if (parser->invocation->id == COMMAND_RUN) {
			parser->invocation->wrapped = parser->next;
			break;
		} else if (parser->invocation->id == COMMAND_COUNT) {
			status = error_set(parser->error, EINVAL,
			                   "write `lastcall run -- COMMAND` to wrap a command");
		} else {
			options_ended = true;
		}
	}
	return status;
}

static int check_services(const struct invocation *invocation, struct error *error) {
	const struct command *command = &commands[invocation->id];
	bool all = invocation_has(invocation, OPTION_ALL);
	if (all && invocation->operand_count > 0) {
		return error_set(error, EINVAL, "give %s either names or --all, not both",
		                 command->name);
	}
	if (!all && invocation->operand_count == 0 && command->operands != OPERANDS_ANY_SERVICES) {
		return error_set(error, EINVAL, "%s needs a service's name, or --all",
		                 command->name);
	}
	return 0;
}

static int check_wrapper(const struct invocation *invocation, struct error *error) {
	if (invocation->wrapped == nullptr) {
		return invocation->operand_count == 0
		               ? 0
		               : error_set(error, EINVAL,
		                           "run takes %s only for a command that follows `--`; see "
		                           "`lastcall run --help`",
		                           invocation->operands[0]);
	}
	if (invocation->wrapped[0] == nullptr) {
		return error_set(error, EINVAL, "run needs a command after `--`");
	}
	if (invocation_has(invocation, OPTION_CONFIG)) {
		return error_set(error, EINVAL, "give run either a config or a command, not both");
	}
	return 0;
}

/* The socket is sent only the name: the client runs the command. */
static int check_exec(const struct parser *parser) {
	const struct invocation *invocation = parser->invocation;
	bool has_command = invocation->wrapped != nullptr && invocation->wrapped[0] != nullptr;
	if (parser->common == OPTIONS_OF_SOCKET && invocation->wrapped != nullptr) {
		return error_set(parser->error, EINVAL,
		                 "the socket runs no command; use `lastcall exec`");
	}
	if (invocation->operand_count == 0 || (parser->common == OPTIONS_OF_CLI && !has_command)) {
		return error_set(parser->error, EINVAL,
		                 "exec needs a service's name and a command: exec NAME -- COMMAND");
	}
	return 0;
}

static int take_signal(struct invocation *invocation, struct error *error) {
	if (invocation->operand_count == 0) {
		return error_set(error, EINVAL, "signal needs a signal: signal HUP NAME");
	}
	int status = parse_signal(invocation->operands[0], &invocation->signal, error);
	memmove(invocation->operands, invocation->operands + 1,
	        --invocation->operand_count * sizeof(char *));
	return status;
}

static int check_operands(const struct parser *parser) {
	struct invocation *invocation = parser->invocation;
	struct error *error = parser->error;
	const struct command *command = &commands[invocation->id];
	size_t most = 1;
	switch (command->operands) {
	case OPERANDS_WRAPPER:
		return check_wrapper(invocation, error);
	case OPERANDS_SERVICE_AND_COMMAND:
		return check_exec(parser);
	case OPERANDS_SIGNAL_AND_SERVICES:
		return take_signal(invocation, error) < 0 ? -EINVAL
		                                          : check_services(invocation, error);
	case OPERANDS_ANY_SERVICES:
	case OPERANDS_SERVICES:
		return check_services(invocation, error);
	case OPERANDS_ONE:
		if (invocation->operand_count == 0) {
			return error_set(error, EINVAL, "%s needs a %s", command->name,
			                 command->synopsis);
		}
		break;
	case OPERANDS_ONE_AT_MOST:
		break;
	case OPERANDS_NONE:
		most = 0;
		break;
	}
	if (invocation->operand_count > most) {
		return error_set(error, EINVAL, "%s does not take '%s'; see `lastcall %s --help`",
		                 command->name, invocation->operands[most], command->name);
	}
	return 0;
}

/* "10%", "0.5 %" or "10", in hundredths of a percent. */
static int parse_share(const char *text, unsigned *share, struct error *error) {
	char *end;
	double percent = strtod(text, &end);
	bool decimal = end == text + strspn(text, "0123456789.") && end > text;
	end += strspn(end, " ");
	/* A bare 0.1 could mean a tenth. */
	bool marked = strcmp(end, "%") == 0 || (*end == '\0' && strchr(text, '.') == nullptr);
	if (!decimal || !marked || percent < 0.01 || percent > 99.99) {
		return error_set(error, EINVAL,
		                 "\"%.80s\" is not a share from 0.01%% to 99.99%%; write it like "
		                 "10%% or 0.5%%",
		                 text);
	}
	*share = (unsigned)(percent * 100 + 0.5);
	return 0;
}

static int read_value(struct invocation *invocation, enum option_id id, struct error *error) {
	const char *text = invocation->given[id];
	int64_t number = 0;
	int status = 0;
	switch (id) {
	case OPTION_GRACE:
		return parse_duration(text, &invocation->grace_us, error);
	case OPTION_TIMEOUT:
		return parse_duration(text, &invocation->timeout_us, error);
	case OPTION_SOAK:
		return parse_duration(text, &invocation->soak_us, error);
	case OPTION_CANARY:
		return parse_share(text, &invocation->share, error);
	case OPTION_SINCE:
		return since_parse(text, clock_wall_ms(), &invocation->since_ms, error);
	case OPTION_LINES:
		status = parse_number(text, 0, INT32_MAX, &number, error);
		invocation->lines = (size_t)number;
		return status;
	case OPTION_FOR:
		invocation->for_ready = strcmp(text, "ready") == 0;
		return invocation->for_ready || strcmp(text, "stopped") == 0
		               ? 0
		               : error_set(error, EINVAL, "'%s' is neither stopped nor ready",
		                           text);
	default:
		return 0;
	}
}

static int check_options(const struct parser *parser) {
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		if (!invocation_has(parser->invocation, id)) {
			continue;
		}
		const char *name = command_options[id].name;
		if (!(allowed_options(parser) & 1U << id)) {
			return refuse_option(parser, "--", name);
		}
		if (read_value(parser->invocation, id, parser->error) < 0) {
			return error_wrap(parser->error, EINVAL, "--%s", name);
		}
	}
	return 0;
}

int invocation_parse(struct invocation *invocation, char **words, unsigned common,
                     struct error *error) {
	*invocation = (struct invocation){
		.id = COMMAND_COUNT,
		.operands = calloc(texts_count(words) + 1, sizeof(char *)),
		.grace_us = USEC_UNSET,
		.timeout_us = USEC_UNSET,
		.soak_us = USEC_UNSET,
		.lines = LOGS_DEFAULT_LINES,
	};
	if (invocation->operands == nullptr) {
		return error_no_memory(error);
	}

	struct parser parser = {invocation, words, common, error};
	int status = parse_words(&parser);
	if (status < 0 || invocation_has(invocation, OPTION_HELP) ||
	    invocation_has(invocation, OPTION_VERSION)) {
		return status;
	}
	if (invocation->id == COMMAND_COUNT) {
		return error_set(error, EINVAL, "no command was given; see `lastcall --help`");
	}
	status = check_options(&parser);
	return status < 0 ? status : check_operands(&parser);
}

void invocation_finish(struct invocation *invocation) {
	free(invocation->operands);
	invocation->operands = nullptr;
}

void invocation_format(const struct invocation *invocation, struct buf *line) {
	const struct command *command = &commands[invocation->id];
	buf_add_text(line, command->name);
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		if (invocation_has(invocation, id) &&
		    ((command->options | OPTIONS_OF_SOCKET) & 1U << id)) {
			buf_add_text(line, " --");
			buf_add_text(line, command_options[id].name);
			if (id == OPTION_SINCE) {
				/* The supervisor may be in another time zone. */
				buf_add_char(line, ' ');
				buf_add_time(line, invocation->since_ms);
			} else if (command_options[id].value != nullptr) {
				buf_add_char(line, ' ');
				words_quote(line, invocation->given[id]);
			}
		}
	}
	buf_add_text(line, " --");
	if (command->operands == OPERANDS_SIGNAL_AND_SERVICES) {
		buf_add_char(line, ' ');
		buf_add_number(line, invocation->signal);
	}
	for (size_t i = 0; i < invocation->operand_count; i++) {
		buf_add_char(line, ' ');
		words_quote(line, invocation->operands[i]);
	}
}
