#include "supervisor/alarm_command.h"

#include <string.h>
#include <unistd.h>

#include "core/view.h"
#include "supervisor/spawning.h"

/*
 * A service's output and messages may hold anything, so `sh -c "echo $LASTCALL_OUTPUT"` must not
 * get them in its script. The command is expanded with a mark in place of each, and then filled in.
 */
#define MESSAGE_MARK "\1"
#define OUTPUT_MARK "\2"
#define NOBODY "65534"

static char *fill_in(const char *text, const char *message, const char *output) {
	struct buf filled = {};
	for (;; text++) {
		size_t length = strcspn(text, MESSAGE_MARK OUTPUT_MARK);
		buf_add(&filled, text, length);
		text += length;
		if (*text == '\0') {
			return buf_take(&filled);
		}
		buf_add_text(&filled, *text == MESSAGE_MARK[0] ? message : output);
	}
}

/* -c, -ec, -lc and so on, and the long form that su and flock have. */
static bool introduces_script(const char *word) {
	return (word[0] == '-' && word[1] != '-' && word[strlen(word) - 1] == 'c') ||
	       strcmp(word, "--command") == 0;
}

/* A script gets the variables' names, for its own shell to expand. */
static bool fill_in_words(struct program *program, const struct alarm_facts *facts) {
	struct strv words = {};
	bool complete = true;
	for (char *const *word = program->spec.argv; complete && *word != nullptr; word++) {
		bool script = words.count > 0 && introduces_script(word[-1]);
		complete = strv_take(&words, script ? fill_in(*word, "${LASTCALL_MESSAGE}",
		                                              "${LASTCALL_OUTPUT}")
		                                    : fill_in(*word, buf_text(&facts->message),
		                                              buf_text(&facts->output))) == 0;
	}
	strv_finish(&program->words);
	program->words = words;
	program->spec.argv = words.items;
	return complete;
}

static bool fill_in_variables(struct env *env, const struct alarm_facts *facts) {
	for (char **entry = env->items; *entry != nullptr; entry++) {
		if (strcmp(*entry, "LASTCALL_MESSAGE=" MESSAGE_MARK) == 0 ||
		    strcmp(*entry, "LASTCALL_OUTPUT=" OUTPUT_MARK) == 0) {
			char *filled = fill_in(*entry, buf_text(&facts->message),
			                       buf_text(&facts->output));
			if (strv_take(&env->owned, filled) < 0) {
				return false;
			}
			*entry = filled;
		}
	}
	return true;
}

static void prepare(struct program *program, const struct slot *slot,
                    const struct service_config *config, const struct alarm_facts *facts) {
	program_init_detached(program, slot, config);
	program_setenv(program, "LASTCALL_REASON=%s", failure_name(facts->failure));
	program_setenv(program, "LASTCALL_FAILURES=%u", facts->count);
	program_setenv(program, "LASTCALL_MESSAGE=" MESSAGE_MARK);
	program_setenv(program, "LASTCALL_OUTPUT=" OUTPUT_MARK);
	if (facts->exit.kind == EXIT_KIND_CODE || facts->exit.kind == EXIT_KIND_SIGNAL) {
		program_setenv(program, "LASTCALL_EXIT_STATUS=%d",
		               facts->exit.value +
		                       (facts->exit.kind == EXIT_KIND_SIGNAL ? 128 : 0));
	} else {
		program_setenv(program, "LASTCALL_EXIT_STATUS=");
	}
	program_expand(program, slot->service->config->shared->on_failure);
}

/* What has kept the service from starting must not silence its alarm too. */
void alarm_command_start(struct helper *helper, const struct slot *slot,
                         const struct alarm_facts *facts, usec_t limit_us) {
	struct service_config config = *slot->config;
	struct service_shared shared = *config.shared;
	config.shared = &shared;
	config.limit_count = 0;
	config.nice = config.oom_score_adj = SETTING_INHERITED;
	const struct account *account;
	struct error error;
	if (account_find(shared.user, shared.group, &account, &error) < 0) {
		shared.user = geteuid() == 0 ? NOBODY : nullptr;
		shared.group = nullptr;
	}
	struct program program;
	prepare(&program, slot, &config, facts);
	const char *const **optional[] = {&shared.env_files, &shared.env};
	for (size_t i = 0; program.result < 0 && i < COUNT_OF(optional); i++) {
		program_finish(&program);
		*optional[i] = no_texts;
		prepare(&program, slot, &config, facts);
	}
	if (program.spec.directory != nullptr && access(program.spec.directory, X_OK) < 0) {
		program.spec.directory = "/";
	}
	if (program.result == 0 &&
	    !(fill_in_words(&program, facts) && fill_in_variables(&program.env, facts))) {
		program.result = error_no_memory(&program.error);
	}
	helper_start(helper, &program, limit_us);
}
