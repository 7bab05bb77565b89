/* The commands and their options: one table for the command line, the socket and --help. */
#ifndef CONTROL_COMMAND_H
#define CONTROL_COMMAND_H

#include "base/buf.h"
#include "base/error.h"

constexpr int LOGS_DEFAULT_LINES = 100;

enum command_id {
	COMMAND_RUN,
	COMMAND_CHECK,
	COMMAND_STATUS,
	COMMAND_START,
	COMMAND_TERMINATE,
	COMMAND_KILL,
	COMMAND_WAIT,
	COMMAND_RESTART,
	COMMAND_UPGRADE,
	COMMAND_PROMOTE,
	COMMAND_ROLLBACK,
	COMMAND_RELOAD,
	COMMAND_SIGNAL,
	COMMAND_EXEC,
	COMMAND_LOGS,
	COMMAND_EVENTS,
	COMMAND_HISTORY,
	COMMAND_SHUTDOWN,
	COMMAND_REEXEC,
	COMMAND_IMPORT,
	COMMAND_HELP,
	COMMAND_COUNT,
};

enum option_id {
	OPTION_ALL,
	OPTION_GRACE,
	OPTION_SOAK,
	OPTION_CANARY,
	OPTION_REBOOT,
	OPTION_NO_WAIT,
	OPTION_FOR,
	OPTION_TIMEOUT,
	OPTION_DRY_RUN,
	OPTION_FOLLOW,
	OPTION_LINES,
	OPTION_SINCE,
	OPTION_JSON,
	OPTION_NAMES,
	OPTION_USAGE,
	OPTION_SHOW_ENV,
	OPTION_FROM,
	OPTION_STATE,
	OPTION_CONFIG,
	OPTION_SOCKET,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_TAGGED,
	OPTION_COLOR,
	OPTION_PROGRESS,
	OPTION_COUNT,
};

static_assert(OPTION_COUNT < 32, "a set of options is an unsigned");

#define OPTION_BIT(name) (1U << OPTION_##name)
/* Those that every command takes, on the command line and on the socket. */
#define OPTIONS_OF_CLI                                                                             \
	(OPTION_BIT(CONFIG) | OPTION_BIT(SOCKET) | OPTION_BIT(HELP) | OPTION_BIT(VERSION))
#define OPTIONS_OF_SOCKET                                                                          \
	(OPTION_BIT(TAGGED) | OPTION_BIT(COLOR) | OPTION_BIT(PROGRESS) | OPTION_BIT(HELP) |        \
	 OPTION_BIT(VERSION))

/* With --tagged, each line of a reply but the last starts with one of these. */
enum channel {
	CHANNEL_OUT = '1',
	CHANNEL_UNENDED = '+', /* output, without its newline */
	CHANNEL_ERROR = '2',
	CHANNEL_PROGRESS = '~', /* replaces the one before */
};

enum operands {
	OPERANDS_NONE,
	OPERANDS_ONE,
	OPERANDS_ONE_AT_MOST,
	OPERANDS_ANY_SERVICES,
	OPERANDS_SERVICES,
	OPERANDS_SIGNAL_AND_SERVICES,
	OPERANDS_SERVICE_AND_COMMAND,
	OPERANDS_WRAPPER,
};

struct command {
	const char *name, *alias;
	const char *synopsis, *summary, *details;
	const char *done; /* if it changes something: what a terminal is told at the end */
	enum operands operands;
	unsigned options;
	bool local; /* it needs no supervisor */
};

struct command_option {
	const char *name;
	char letter;
	const char *value;   /* what --help calls it; nullptr if it takes none */
	const char *summary; /* nullptr: --help leaves it out */
};

extern const struct command commands[COMMAND_COUNT];
extern const struct command_option command_options[OPTION_COUNT];

/* A parsed request. Its texts point into the words that it came from. */
struct invocation {
	enum command_id id; /* COMMAND_COUNT if none was named */
	/* Each option's value: nullptr if it was not given, "" if it takes none. */
	const char *given[OPTION_COUNT];
	char **operands; /* for `run`, the --KEY VALUE words */
	size_t operand_count;
	char **wrapped; /* the command of `run` or `exec`, or nullptr; it is not sent */

	usec_t grace_us, timeout_us, soak_us; /* USEC_UNSET if not given */
	int64_t since_ms;                     /* since 1970; 0 if not given */
	unsigned share; /* of --canary, in hundredths of a percent; 0 if not given */
	size_t lines;
	int signal; /* it is not among the operands */
	bool for_ready;
};

/* Returns COMMAND_COUNT, and an error with a suggestion, if there is no such command. */
enum command_id command_find(const char *name, struct error *error);

/*
 * `words` ends in nullptr. `common` is OPTIONS_OF_CLI or OPTIONS_OF_SOCKET. The caller finishes the
 * invocation whatever the result. With --help or --version, operands and values go unchecked.
 */
[[nodiscard]] int invocation_parse(struct invocation *invocation, char **words, unsigned common,
                                   struct error *error);
void invocation_finish(struct invocation *invocation);
/* Adds the request as the socket takes it, without the newline. */
void invocation_format(const struct invocation *invocation, struct buf *line);

static inline bool invocation_has(const struct invocation *invocation, enum option_id option) {
	return invocation->given[option] != nullptr;
}

#endif
