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
#include "os/table_file.h"
#include "supervisor/logging.h"
#include "supervisor/settings_read.h"
#include "supervisor/supervisor.h"

constexpr usec_t CHECK_TIMEOUT_US = 10 * USEC_PER_SEC;
constexpr int CHECK_OUTPUT_MAX = 65536;
/* Any program can exit with 0. Only a lastcall says this. */
#define ACCEPTANCE "this lastcall can take over\n"

struct reexec_check {
	struct supervisor *supervisor;
	struct child child;
	struct process_id id;
	ev_timer timeout;
	int output;
};

/* All that a takeover cannot do without: the tables, and every entry of the settings. */
static int check_saved(const char *socket, const struct config *config, struct error *error) {
	[[gnu::cleanup(saved_close)]] struct saved saved;
	[[gnu::cleanup(settings_finish)]] struct saved_settings settings = {.config = config};
	struct saved_head head;
	int result = saved_peek(&saved, socket, &head, error);
	if (result == 0 && (result = table_file_check(saved.folder, &rows_format, error)) == 0) {
		result = settings_read(&settings, saved.folder, 0, error);
	}
	for (size_t i = 0; result == 0 && i < settings.count; i++) {
		result = settings_resolve(&settings, settings.by_number[i], error);
	}
	return result;
}

int supervisor_check_state(const char *socket, const char *config_path) {
	struct faults faults = {};
	struct config *config =
		config_path != nullptr ? config_load(config_path, 0, &faults) : nullptr;
	fputs(buf_text(&faults.text), stderr);
	buf_finish(&faults.text);
	if (config_path != nullptr && config == nullptr) {
		return RESULT_USAGE;
	}
	struct error error;
	int result = check_saved(socket, config, &error);
	config_destroy(config);
	if (result < 0) {
		fprintf(stderr, "%s\n", error.text);
		return RESULT_FAILED;
	}
	fputs(ACCEPTANCE, stdout);
	return RESULT_OK;
}

const char *supervisor_config_path(const char *given) {
	static char *path;
	const char *handover = getenv(HANDOVER_VARIABLE);
	const char *socket = getenv(SOCKET_VARIABLE);
	if (handover == nullptr || strtol(handover, nullptr, 10) != getpid() || socket == nullptr) {
		return given;
	}
	[[gnu::cleanup(saved_close)]] struct saved saved;
	struct saved_head head;
	struct error reported_by_the_takeover;
	if (saved_peek(&saved, socket, &head, &reported_by_the_takeover) == 0) {
		path = strndup(head.source, sizeof(head.source));
	}
	return path != nullptr && (given == nullptr || access(path, F_OK) == 0) ? path : given;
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

void handover_answer(struct supervisor *supervisor, const char *fault) {
	if (supervisor->handover.client >= 0) {
		control_reexec_done(fd_take(&supervisor->handover.client), fault);
	}
}

/* Returns only if it fails. */
static void replace_self(struct supervisor *supervisor, struct error *error) {
	int lock = supervisor->saved.lock;
	int client = control_hand_over(supervisor->control);
	[[gnu::cleanup(fd_close)]] int lock_copy = dup(lock);
	[[gnu::cleanup(fd_close)]] int client_copy = client >= 0 ? dup(client) : -1;
	int32_t *not_kept = supervisor->saved.head->handover_fds;
	not_kept[0] = lock_copy;
	not_kept[1] = client_copy;
	char text[80];
	snprintf(text, sizeof(text), "%d %d %d %d %d", getpid(), lock_copy, client_copy,
	         supervisor->keeper.pid, supervisor->signals.hangup_ignored);
	if (lock_copy >= 0 && setenv(HANDOVER_VARIABLE, text, 1) == 0 &&
	    setenv(SOCKET_VARIABLE, supervisor->socket, 1) == 0) {
		log_supervisor(supervisor, LOG_INFO, "reexec: running %s", supervisor->program);
		logger_flush(supervisor->logger);
		spawn_restore_file_limit();
		execv(supervisor->program, supervisor->options.argv);
	}
	error_system(error, errno, "cannot run %s", supervisor->program);
	not_kept[0] = not_kept[1] = 0;
	spawn_raise_file_limit();
}

void reexec_cancel(struct supervisor *supervisor) {
	struct reexec_check *check = supervisor->reexec_check;
	if (check != nullptr) {
		child_signal(&check->child, SIGKILL, 0);
		child_forget(&check->child);
		spawn_disown(check);
		ev_timer_stop(supervisor->loop, &check->timeout);
		close(check->output);
		supervisor->reexec_check = nullptr;
		free(check);
	}
}

static void refuse(struct supervisor *supervisor, struct error *error) {
	error_wrap(error, 0, "reexec changed nothing");
	reexec_cancel(supervisor);
	log_error_lines(supervisor, "", error->text);
	control_reexec_failed(supervisor->control, error->text);
}

static void check_exited(struct child *child, int wait_status) {
	struct reexec_check *check = CONTAINER_OF(child, struct reexec_check, child);
	struct supervisor *supervisor = check->supervisor;
	[[gnu::cleanup(buf_finish)]] struct buf output = {0};
	lseek(check->output, 0, SEEK_SET);
	buf_read(&output, check->output, CHECK_OUTPUT_MAX);
	struct error error;
	if (wait_status != 0 || strstr(buf_text(&output), ACCEPTANCE) == nullptr) {
		int length = output.length > 0 ? (int)output.length - 1 : 0;
		error_set(&error, 0, "%s did not accept the config and the state: it %s%s%.*s",
		          supervisor->program, describe_wait_status(wait_status).text,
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
		refuse(((struct reexec_check *)data)->supervisor, &error);
	}
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
	struct supervisor *supervisor =
		CONTAINER_OF(timer, struct reexec_check, timeout)->supervisor;
	struct error error;
	error_set(&error, 0, "%s did not answer within %s", supervisor->program,
	          format_duration(CHECK_TIMEOUT_US).text);
	refuse(supervisor, &error);
}

static int start_check(struct reexec_check *check, struct error *error) {
	struct supervisor *supervisor = check->supervisor;
	char *config = supervisor->core.config->path;
	struct spawn_spec spec = {
		.argv = (char *[]){supervisor->program, "check", "--state", supervisor->socket,
	                           config != nullptr ? "-c" : nullptr, config, nullptr},
		.envp = environ,
		.search_path = ".",
		.fds = {check->output, check->output, check->output},
		.fd_count = 3,
		.id = &check->id,
		.done = on_spawned,
		.data = check,
	};
	int result = account_find(nullptr, nullptr, &spec.account, error);
	return result < 0 ? result : spawn_start(&spec, error);
}

int reexec(void *data, struct error *error) {
	struct supervisor *supervisor = data;
	const char *obstacle =
		supervisor->saved.head == nullptr ? "there is no writable folder for the state"
		: supervisor->core.record.shutting_down ? "the supervisor is shutting down"
		: supervisor->reexec_check != nullptr   ? "another is under way"
							: nullptr;
	if (obstacle != nullptr) {
		return error_set(error, EBUSY, "cannot reexec: %s", obstacle);
	}
	repair_now(supervisor);
	struct reexec_check *check = calloc(1, sizeof(*check));
	if (check == nullptr) {
		return error_no_memory(error);
	}
	*check = (struct reexec_check){supervisor,
	                               {.exited = check_exited},
	                               .output = memfd_create("lastcall-check", MFD_CLOEXEC)};
	supervisor->reexec_check = check;
	int result = check->output < 0 ? error_system(error, errno, "cannot try the new binary")
	                               : start_check(check, error);
	if (result < 0) {
		reexec_cancel(supervisor);
		return result;
	}
	child_watch(&check->child, check->id.pid);
	ev_init(&check->timeout, on_timeout);
	timer_set(supervisor->loop, &check->timeout, CHECK_TIMEOUT_US);
	return 0;
}
