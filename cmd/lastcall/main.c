/* The lastcall program: the supervisor, its client, and the commands that need neither. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "config/report.h"
#include "control/find.h"
#include "control/help.h"
#include "exec.h"
#include "import/import.h"
#include "log/journal.h"
#include "os/machine.h"
#include "output.h"
#include "relay/relay.h"
#include "supervisor/supervisor.h"

static int convert_by_name(const char *path, struct buf *config, struct buf *notes,
                           struct error *error) {
	return strcasestr(basename(path), "procfile") != nullptr
	               ? import_to_run(path, config, notes, error)
	               : 0;
}

static int refuse_without_config(const char *advice) {
	return complain(RESULT_USAGE,
	                "there is no ./lastcall.ini or /etc/lastcall/lastcall.ini; name a config "
	                "with -c%s",
	                advice);
}

static void print_faults(struct faults *faults) {
	if (faults->text.length == 0 || !is_journal(STDERR_FILENO)) {
		print(STDERR_FILENO, &faults->text);
		return;
	}
	const char *priority = faults->errors > 0 ? error_prefix() : warning_prefix();
	for (const char *line = buf_text(&faults->text); *line != '\0';) {
		int length = (int)strcspn(line, "\n");
		dprintf(STDERR_FILENO, "%s%.*s\n", priority, length, line);
		line += length + (line[length] != '\0');
	}
}

static int run(const struct invocation *invocation, char **argv) {
	struct faults faults = {0};
	struct config *config;
	const char *path = nullptr;
	if (invocation->wrapped != nullptr) {
		config = config_wrap(invocation->operands, invocation->operand_count,
		                     invocation->wrapped, &faults);
	} else {
		path = supervisor_config_path(config_locate(invocation->given[OPTION_CONFIG]));
		if (path == nullptr) {
			return refuse_without_config(", or wrap a command with `run -- COMMAND`");
		}
		config = config_load(path, 0, &faults);
	}
	print_faults(&faults);
	buf_finish(&faults.text);
	return supervisor_run(&(struct supervisor_options){
		.task = SUPERVISOR_RUN,
		.config = config,
		.config_path = path,
		.socket = invocation->given[OPTION_SOCKET],
		.grace_us = USEC_UNSET,
		.argv = argv,
	});
}

static int check(const struct invocation *invocation) {
	const char *given = invocation->given[OPTION_CONFIG];
	if (invocation_has(invocation, OPTION_STATE)) {
		return supervisor_check_state(invocation->given[OPTION_STATE], given);
	}
	if (given != nullptr && invocation->operand_count > 0) {
		return complain(RESULT_USAGE, "check takes one config at a time");
	}
	const char *path =
		config_locate(invocation->operand_count > 0 ? invocation->operands[0] : given);
	if (path == nullptr) {
		return refuse_without_config("");
	}
	[[gnu::cleanup(buf_finish)]] struct buf out = {0};
	[[gnu::cleanup(buf_finish)]] struct buf err = {0};
	int result = config_report(path, invocation_has(invocation, OPTION_JSON),
	                           invocation_has(invocation, OPTION_SHOW_ENV), &out, &err);
	print(STDERR_FILENO, &err);
	return result == RESULT_OK ? print(STDOUT_FILENO, &out) : result;
}

static int import(const struct invocation *invocation) {
	[[gnu::cleanup(buf_finish)]] struct buf config = {0};
	[[gnu::cleanup(buf_finish)]] struct buf notes = {0};
	struct error error;
	if (import_file(invocation->operands[0], invocation->given[OPTION_FROM], &config, &notes,
	                &error) < 0) {
		return complain(RESULT_USAGE, "%s", error.text);
	}
	int result = print(STDOUT_FILENO, &config);
	print(STDERR_FILENO, &notes);
	return result;
}

static int help(const struct invocation *invocation) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	struct error error;
	if (help_answer(invocation, &text, &error) < 0) {
		return complain(RESULT_USAGE, "%s", error.text);
	}
	return print(STDOUT_FILENO, &text);
}

static int ask_supervisor(struct invocation *invocation, char **argv) {
	const char *socket = invocation->given[OPTION_SOCKET];
	const char *config = invocation->given[OPTION_CONFIG];
	[[gnu::cleanup(finding_finish)]] struct finding finding;
	finding_init(&finding, socket, config);
	if (finding.fd >= 0) {
		int result = invocation->id == COMMAND_EXEC ? exec_run(finding.fd, invocation)
		                                            : client_run(finding.fd, invocation);
		if (result != CLIENT_CUT_OFF) {
			return result;
		}
		/* It may have just died: for an instant, its keeper still holds the socket. */
		finding_finish(&finding);
		finding_init(&finding, socket, config);
		if (finding.fd >= 0 || finding.abandoned == nullptr) {
			return complain(RESULT_NO_SUPERVISOR,
			                "the supervisor went away before it had answered");
		}
	}
	if (invocation->id == COMMAND_SHUTDOWN && finding.abandoned != nullptr) {
		return supervisor_run(&(struct supervisor_options){
			.task = SUPERVISOR_CLEAN_UP,
			.socket = finding.abandoned,
			.grace_us = invocation->grace_us,
			.argv = argv,
		});
	}
	return complain(RESULT_NO_SUPERVISOR, "%s", buf_text(&finding.why));
}

int main(int argc, char **argv) {
	if (argc > 0 && strcmp(argv[0], RELAY_NAME) == 0) {
		return relay_main(argc, argv);
	}
	machine_init(argv);
	config_set_converter(convert_by_name);
	if (argc < 2) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {0};
		help_overview(&text);
		print(STDERR_FILENO, &text);
		return RESULT_USAGE;
	}
	[[gnu::cleanup(invocation_finish)]] struct invocation invocation;
	struct error error;
	int status = invocation_parse(&invocation, argv + 1, OPTIONS_OF_CLI, &error);
	if (status < 0) {
		return complain(status == -ENOMEM ? RESULT_FAILED : RESULT_USAGE, "%s", error.text);
	}
	switch (help_wanted(&invocation) ? COMMAND_HELP : invocation.id) {
	case COMMAND_RUN:
		return signals_end_like_command(run(&invocation, argv));
	case COMMAND_CHECK:
		return check(&invocation);
	case COMMAND_IMPORT:
		return import(&invocation);
	case COMMAND_HELP:
		return help(&invocation);
	default:
		return ask_supervisor(&invocation, argv);
	}
}
