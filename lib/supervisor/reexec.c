#include "supervisor/reexec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "control/server.h"
#include "log/log.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/loop.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/settings.h"
#include "supervisor/supervisor.h"

constexpr usec_t TRIAL_TIMEOUT_US = 10 * USEC_PER_SEC;
constexpr int TRIAL_OUTPUT_MAX = 65536;
/* Any program can exit with 0. Only a lastcall says this. */
#define ACCEPTANCE "this lastcall can take over\n"

struct trial {
	struct supervisor *supervisor;
	struct child child;
	struct process_id id;
	ev_timer timeout;
	int output;
};

int supervisor_check_state(const char *socket, const char *config_path) {
	struct faults faults = {0};
	struct config *config =
		config_path != nullptr ? config_load(config_path, 0, &faults) : nullptr;
	fputs(buf_text(&faults.text), stderr);
	buf_finish(&faults.text);
	if (config_path != nullptr && config == nullptr) {
		return RESULT_USAGE;
	}
	struct error error;
	struct saved saved;
	struct saved_settings settings = {.config = config};
	int result = saved_peek(&saved, socket, &error);
	if (result == 0) {
		result = settings_read(&settings, saved.folder, &error);
	}
	for (size_t i = 0; result == 0 && i < settings.count; i++) {
		result = settings_resolve(&settings, &settings.entries[i], &error);
	}
	gid_t group = 0;
	if (result == 0 && config != nullptr) {
		result = socket_group_of(config, &group, &error);
	}
	settings_finish(&settings);
	saved_close(&saved);
	if (config != nullptr) {
		config_destroy(config);
	}
	if (result < 0) {
		fprintf(stderr, "%s\n", error.text);
		return RESULT_FAILED;
	}
	fputs(ACCEPTANCE, stdout);
	return RESULT_OK;
}

void handover_read(struct supervisor *supervisor) {
	enum {
		PID,
		LOCK,
		CLIENT,
		KEEPER,
		HANGUP_IGNORED,
		COUNT
	};
	long numbers[COUNT] = {0};
	char *text = getenv(HANDOVER_VARIABLE);
	for (size_t i = 0; text != nullptr && i < COUNT; i++) {
		numbers[i] = strtol(text, &text, 10);
	}
	supervisor->handover = (struct handover){.lock = -1, .client = -1};
	if (numbers[PID] == getpid()) {
		supervisor->handover = (struct handover){
			true, (int)numbers[LOCK], (int)numbers[CLIENT], (pid_t)numbers[KEEPER]};
		supervisor->signals.hangup_ignored = numbers[HANGUP_IGNORED] != 0;
	}
}

/* Returns only if it fails. */
static void replace_self(struct supervisor *supervisor, struct error *error) {
	int lock = supervisor->saved.lock;
	int client = control_hand_over(supervisor->control);
	[[gnu::cleanup(fd_close)]] int lock_copy = dup(lock);
	[[gnu::cleanup(fd_close)]] int client_copy = client >= 0 ? dup(client) : -1;
	char text[80];
	snprintf(text, sizeof(text), "%d %d %d %d %d", getpid(), lock_copy, client_copy,
	         supervisor->keeper.pid, supervisor->signals.hangup_ignored);
	if (lock_copy >= 0 && setenv(HANDOVER_VARIABLE, text, 1) == 0 &&
	    setenv(SOCKET_VARIABLE, supervisor->socket, 1) == 0) {
		logger_note(supervisor->logger, "reexec: running %s", process_own_path());
		logger_flush(supervisor->logger);
		spawn_restore_file_limit();
		execv(process_own_path(), supervisor->options.argv);
	}
	error_system(error, errno, "cannot run %s", process_own_path());
	spawn_raise_file_limit();
}

void reexec_cancel(struct supervisor *supervisor) {
	struct trial *trial = supervisor->trial;
	if (trial != nullptr) {
		child_signal(&trial->child, SIGKILL, 0);
		child_forget(&trial->child);
		spawn_disown(trial);
		ev_timer_stop(supervisor->loop, &trial->timeout);
		close(trial->output);
		supervisor->trial = nullptr;
		free(trial);
	}
}

static void refuse(struct supervisor *supervisor, struct error *error) {
	error_wrap(error, 0, "reexec changed nothing");
	reexec_cancel(supervisor);
	log_lines(supervisor, "", error->text);
	control_reexec_failed(supervisor->control, error->text);
}

static void trial_exited(struct child *child, int wait_status) {
	struct trial *trial = CONTAINER_OF(child, struct trial, child);
	struct supervisor *supervisor = trial->supervisor;
	[[gnu::cleanup(buf_finish)]] struct buf output = {0};
	lseek(trial->output, 0, SEEK_SET);
	buf_read(&output, trial->output, TRIAL_OUTPUT_MAX);
	struct error error;
	if (wait_status != 0 || strstr(buf_text(&output), ACCEPTANCE) == nullptr) {
		int length = output.length > 0 ? (int)output.length - 1 : 0;
		error_set(&error, 0, "%s did not accept the config and the state: it %s%s%.*s",
		          process_own_path(), describe_wait_status(wait_status).text,
		          length > 0 ? ": " : "", length, buf_text(&output));
	} else if (supervisor->core.record.shutting_down) {
		error_set(&error, 0, "the supervisor is shutting down");
	} else {
		reexec_cancel(supervisor);
		replace_self(supervisor, &error);
	}
	refuse(supervisor, &error);
}

static void on_spawned(void *data, const struct spawn_failure *failure) {
	if (failure != nullptr) {
		struct error error = failure->error;
		refuse(((struct trial *)data)->supervisor, &error);
	}
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
	struct error error;
	error_set(&error, 0, "%s did not answer within %s", process_own_path(),
	          format_duration(TRIAL_TIMEOUT_US).text);
	refuse(CONTAINER_OF(timer, struct trial, timeout)->supervisor, &error);
}

static int start_trial(struct trial *trial, struct error *error) {
	struct supervisor *supervisor = trial->supervisor;
	char *config = supervisor->core.config->path;
	struct spawn_spec spec = {
		.argv = (char *[]){process_own_path(), "check", "--state", supervisor->socket,
	                           config != nullptr ? "-c" : nullptr, config, nullptr},
		.envp = environ,
		.search_path = ".",
		.fds = {trial->output, trial->output, trial->output},
		.fd_count = 3,
		.id = &trial->id,
		.done = on_spawned,
		.data = trial,
	};
	int result = account_find(nullptr, nullptr, &spec.account, error);
	return result < 0 ? result : spawn_start(&spec, error);
}

int reexec(void *data, struct error *error) {
	struct supervisor *supervisor = data;
	const char *obstacle =
		supervisor->saved.head == nullptr ? "there is no writable folder for the state"
		: supervisor->core.record.shutting_down ? "the supervisor is shutting down"
		: supervisor->trial != nullptr          ? "another is under way"
							: nullptr;
	if (obstacle != nullptr) {
		return error_set(error, EBUSY, "cannot reexec: %s", obstacle);
	}
	struct trial *trial = calloc(1, sizeof(*trial));
	if (trial == nullptr) {
		return error_no_memory(error);
	}
	*trial = (struct trial){supervisor,
	                        {.exited = trial_exited},
	                        .output = memfd_create("lastcall-trial", MFD_CLOEXEC)};
	supervisor->trial = trial;
	int result = trial->output < 0 ? error_system(error, errno, "cannot try the new binary")
	                               : start_trial(trial, error);
	if (result < 0) {
		reexec_cancel(supervisor);
		return result;
	}
	child_watch(&trial->child, trial->id.pid);
	ev_init(&trial->timeout, on_timeout);
	timer_set(supervisor->loop, &trial->timeout, TRIAL_TIMEOUT_US);
	return 0;
}
