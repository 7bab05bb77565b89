#include "control/command.h"

#include <errno.h>
#include <string.h>

#include "base/suggest.h"

#define OPTIONS_OF_OPERATIONS (OPTION_BIT(ALL) | OPTION_BIT(NO_WAIT))

// clang-format off
const struct command commands[COMMAND_COUNT] = {
	[COMMAND_RUN] = {
		.name = "run",
		.synopsis = "[-c FILE]\n       lastcall run [--KEY VALUE]... -- COMMAND [ARG]...",
		.summary = "Supervise a config's services, or wrap one command",
		.details = "It stays in the foreground, and takes over what a killed supervisor left\n"
		           "running. TERM, INT and QUIT shut down; HUP reloads; USR1 reopens log files.\n"
		           "A wrapped command needs no config, and its exit status becomes lastcall's.",
		.operands = OPERANDS_WRAPPER,
		.local = true,
	},
	[COMMAND_CHECK] = {
		.name = "check",
		.synopsis = "[-c FILE]",
		.summary = "Report a config's faults, and how long a shutdown can take",
		.details = "A missing program, user, folder or env file is only a warning.",
		.operands = OPERANDS_ONE_AT_MOST,
		.options = OPTION_BIT(JSON) | OPTION_BIT(SHOW_ENV) | OPTION_BIT(STATE),
		.local = true,
	},
	[COMMAND_STATUS] = {
		.name = "status",
		.synopsis = "[NAME]...",
		.summary = "Show each instance",
		.details = "With names or --all, it exits 3 unless each is ready or done.",
		.operands = OPERANDS_ANY_SERVICES,
		.options = OPTION_BIT(ALL) | OPTION_BIT(JSON) | OPTION_BIT(NAMES) |
		           OPTION_BIT(USAGE),
	},
	[COMMAND_START] = {
		.name = "start",
		.synopsis = "NAME...",
		.summary = "Start services, and what they need",
		.details = "It returns when they are ready, or exits 1 at the first failure.",
		.done = "started",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS,
	},
	[COMMAND_TERMINATE] = {
		.name = "terminate",
		.alias = "stop",
		.synopsis = "NAME...",
		.summary = "Stop services gracefully, after what needs them",
		.details = "Each stops accepting, drains, runs its hook and gets its stop signal, under\n"
		           "one deadline. It exits 124 if something had to be killed at the deadline.",
		.done = "stopped",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS | OPTION_BIT(GRACE),
	},
	[COMMAND_KILL] = {
		.name = "kill",
		.synopsis = "NAME...",
		.summary = "Stop services at once, by SIGKILL",
		.details = "It returns when none of their processes is left.",
		.done = "killed",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS,
	},
	[COMMAND_WAIT] = {
		.name = "wait",
		.synopsis = "NAME...",
		.summary = "Wait until services have stopped, or are ready",
		.details = "Done and failed count as stopped, and done counts as ready.",
		.operands = OPERANDS_SERVICES,
		.options = OPTION_BIT(ALL) | OPTION_BIT(FOR) | OPTION_BIT(TIMEOUT),
	},
	[COMMAND_RESTART] = {
		.name = "restart",
		.synopsis = "NAME...",
		.summary = "Stop services, then start them",
		.details = "What needs them keeps running, and their clients wait in the queue.",
		.done = "restarted",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS,
	},
	[COMMAND_UPGRADE] = {
		.name = "upgrade",
		.synopsis = "NAME...",
		.summary = "Deploy a new release, or keep the old one if it fails",
		.details = "Named oneshots run first. Each service's first new instance must last for\n"
		           "the soak, and the others follow. If one fails, all that was replaced goes\n"
		           "back, and it exits 1 with that one's output. No request is lost.",
		.done = "upgraded",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS | OPTION_BIT(SOAK) | OPTION_BIT(CANARY),
	},
	[COMMAND_PROMOTE] = {
		.name = "promote",
		.synopsis = "NAME...",
		.summary = "Upgrade every instance to the canary's release",
		.details = "A canary is started by `upgrade NAME --canary 10%`.",
		.done = "promoted",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS,
	},
	[COMMAND_ROLLBACK] = {
		.name = "rollback",
		.synopsis = "NAME...",
		.summary = "Return to the previous good release, or remove a canary",
		.details = "It is an upgrade to that release. It changes no link and no file.",
		.done = "rolled back",
		.operands = OPERANDS_SERVICES,
		.options = OPTIONS_OF_OPERATIONS | OPTION_BIT(SOAK),
	},
	[COMMAND_RELOAD] = {
		.name = "reload",
		.synopsis = "",
		.summary = "Reread the config, and upgrade what changed",
		.details = "It prints the difference. A faulty config changes nothing.",
		.done = "reloaded",
		.options = OPTION_BIT(DRY_RUN) | OPTION_BIT(NO_WAIT) | OPTION_BIT(SOAK),
	},
	[COMMAND_SIGNAL] = {
		.name = "signal",
		.synopsis = "SIGNAL NAME...",
		.summary = "Send a signal to services' main processes",
		.details = "SIGNAL is written as HUP, SIGHUP or 1.",
		.operands = OPERANDS_SIGNAL_AND_SERVICES,
		.options = OPTION_BIT(ALL),
	},
	[COMMAND_EXEC] = {
		.name = "exec",
		.synopsis = "NAME -- COMMAND [ARG]...",
		.summary = "Run a command as a service runs, on this terminal",
		.details = "It has the service's user, folder, environment, limits and current release.\n"
		           "Its exit status becomes lastcall's. Only root and the supervisor's user may.",
		.operands = OPERANDS_SERVICE_AND_COMMAND,
	},
	[COMMAND_LOGS] = {
		.name = "logs",
		.synopsis = "[NAME]...",
		.summary = "Show recent output",
		.details = "It reads log files, across rotations, and what went to the console.",
		.operands = OPERANDS_ANY_SERVICES,
		.options = OPTION_BIT(ALL) | OPTION_BIT(FOLLOW) | OPTION_BIT(LINES) |
		           OPTION_BIT(SINCE),
	},
	[COMMAND_EVENTS] = {
		.name = "events",
		.synopsis = "[NAME]...",
		.summary = "Stream state changes, each with its reason",
		.details = "It runs until it is interrupted or the supervisor ends.",
		.operands = OPERANDS_ANY_SERVICES,
		.options = OPTION_BIT(ALL) | OPTION_BIT(JSON),
	},
	[COMMAND_HISTORY] = {
		.name = "history",
		.synopsis = "[NAME]...",
		.summary = "Show past starts, exits, health verdicts and deploys",
		.details = "Each has its time and reason, and says who asked for it.",
		.operands = OPERANDS_ANY_SERVICES,
		.options = OPTION_BIT(ALL) | OPTION_BIT(SINCE) | OPTION_BIT(JSON),
	},
	[COMMAND_SHUTDOWN] = {
		.name = "shutdown",
		.synopsis = "",
		.summary = "Stop everything, then the supervisor",
		.details = "It exits 124 if something had to be killed. If the supervisor has died, it\n"
		           "stops what that left running.",
		.done = "shut down",
		.options = OPTION_BIT(GRACE) | OPTION_BIT(NO_WAIT) | OPTION_BIT(REBOOT),
	},
	[COMMAND_REEXEC] = {
		.name = "reexec",
		.synopsis = "",
		.summary = "Replace the supervisor by the binary now on disk",
		.details = "Services keep running. A binary that cannot take over is refused.",
		.done = "replaced the supervisor",
		.options = OPTION_BIT(NO_WAIT),
	},
	[COMMAND_IMPORT] = {
		.name = "import",
		.synopsis = "FILE",
		.summary = "Convert a supervisord config, unit, Procfile or crontab",
		.details = "The config goes to stdout, and what has no equivalent to stderr.",
		.operands = OPERANDS_ONE,
		.options = OPTION_BIT(FROM),
		.local = true,
	},
	[COMMAND_HELP] = {
		.name = "help",
		.synopsis = "[COMMAND]",
		.summary = "Describe a command",
		.details = "The same as `lastcall COMMAND --help`.",
		.operands = OPERANDS_ONE_AT_MOST,
		.local = true,
	},
};
// clang-format on

const struct command_option command_options[OPTION_COUNT] = {
	[OPTION_ALL] = {"all", 'a', nullptr, "Every service"},
	[OPTION_GRACE] = {"grace", 0, "TIME", "Allow this long, whatever each service's grace"},
	[OPTION_SOAK] = {"soak", 0, "TIME",
                         "Soak this long, whatever each service's soak; 0: none"},
	[OPTION_CANARY] = {"canary", 0, "N%",
                           "Start one new instance with this share of new connections, and return"},
	[OPTION_REBOOT] = {"reboot", 0, nullptr,
                           "As a machine's init, reboot rather than power off"},
	[OPTION_NO_WAIT] = {"no-wait", 0, nullptr, "Return once the request is accepted"},
	[OPTION_FOR] = {"for", 0, "STATE", "stopped (the default) or ready"},
	[OPTION_TIMEOUT] = {"timeout", 0, "TIME", "Give up after this long, and exit 3"},
	[OPTION_DRY_RUN] = {"dry-run", 0, nullptr, "Print the difference and change nothing"},
	[OPTION_FOLLOW] = {"follow", 'f', nullptr, "Go on showing output as it comes"},
	[OPTION_LINES] = {"lines", 'n', "N", "Start with each service's last N lines (100)"},
	[OPTION_SINCE] = {"since", 0, "TIME",
                          "From this time on: 2h, 14:30, yesterday, 2027-01-31 14:30"},
	[OPTION_JSON] = {"json", 0, nullptr, "Print JSON"},
	[OPTION_NAMES] = {"names", 0, nullptr, "Print only the services' names"},
	[OPTION_USAGE] = {"usage", 0, nullptr, "Add each instance's memory and CPU time"},
	[OPTION_SHOW_ENV] = {"show-env", 0, nullptr, "With --json, add variables and their values"},
	[OPTION_FROM] = {"from", 0, "FORMAT",
                         "supervisord, systemd, procfile, crontab or system-crontab (guessed)"},
	/* `reexec` asks a new binary whether it can read this socket's saved state. */
	[OPTION_STATE] = {"state", 0, "SOCKET", nullptr},
	[OPTION_CONFIG] = {"config", 'c', "FILE",
                           "The config (./lastcall.ini, /etc/lastcall/lastcall.ini)"},
	[OPTION_SOCKET] = {"socket", 's', "PATH",
                           "The control socket ($LASTCALL_SOCKET, the config's)"},
	[OPTION_HELP] = {"help", 'h', nullptr, "Show this help"},
	[OPTION_VERSION] = {"version", 'V', nullptr, "Show the version"},
	[OPTION_TAGGED] = {"tagged", 0, nullptr, nullptr},
	[OPTION_COLOR] = {"color", 0, nullptr, nullptr},
	[OPTION_PROGRESS] = {"progress", 0, nullptr, nullptr},
};

/* What other tools call our commands. */
static const struct {
	const char *theirs, *ours;
} habits[] = {
	{"ps", "status"},       {"ls", "status"},         {"list", "status"},
	{"up", "run"},          {"down", "shutdown"},     {"quit", "shutdown"},
	{"tail", "logs"},       {"update", "reload"},     {"reread", "reload --dry-run"},
	{"validate", "check"},  {"version", "--version"}, {"deploy", "upgrade"},
	{"revert", "rollback"}, {"undo", "rollback"},     {"top", "status --usage"},
};

enum command_id command_find(const char *name, struct error *error) {
	for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
		const char *alias = commands[id].alias;
		if (strcmp(name, commands[id].name) == 0 ||
		    (alias != nullptr && strcmp(name, alias) == 0)) {
			return id;
		}
	}

	struct suggestion suggestion = {.typed = name};
	for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
		suggestion_offer(&suggestion, commands[id].name);
		if (commands[id].alias != nullptr) {
			suggestion_offer(&suggestion, commands[id].alias);
		}
	}
	for (size_t i = 0; i < COUNT_OF(habits); i++) {
		if (strcmp(name, habits[i].theirs) == 0) {
			suggestion.best = habits[i].ours;
		}
	}
	if (suggestion.best != nullptr) {
		error_set(error, EINVAL, "unknown command '%s'; did you mean '%s'?", name,
		          suggestion.best);
	} else {
		error_set(error, EINVAL, "unknown command '%s'; see `lastcall --help`", name);
	}
	return COMMAND_COUNT;
}
