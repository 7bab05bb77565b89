#include "supervisor/logging.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/units.h"
#include "control/server.h"
#include "core/host.h"
#include "core/view.h"
#include "log/history.h"
#include "log/log.h"
#include "os/clock.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

/* A service that keeps ending is reported this often, and then at every doubling of the count. */
constexpr int ENDINGS_IN_FULL = 4;
/* A run this long makes its end news again. */
constexpr usec_t QUIET_RUN_US = 60 * USEC_PER_SEC;

struct exit_status exit_status_of(int wait_status) {
	if (wait_status == WAIT_STATUS_UNKNOWN) {
		return (struct exit_status){.kind = EXIT_KIND_UNKNOWN};
	}
	return WIFEXITED(wait_status) ? (struct exit_status){.kind = EXIT_KIND_CODE,
	                                                     .value = WEXITSTATUS(wait_status)}
	                              : (struct exit_status){.kind = EXIT_KIND_SIGNAL,
	                                                     .value = WTERMSIG(wait_status)};
}

struct exit_text describe_wait_status(int wait_status) {
	return exit_describe(exit_status_of(wait_status));
}

static void write_lines(struct supervisor *supervisor, int priority, const char *prefix,
                        const char *text) {
	while (*text != '\0') {
		size_t length = strcspn(text, "\n");
		logger_say(supervisor->logger, &(struct note){.priority = priority}, "%s%.*s",
		           prefix, (int)length, text);
		text += length + (text[length] != '\0');
	}
}

void log_lines(struct supervisor *supervisor, const char *prefix, const char *text) {
	write_lines(supervisor, LOG_INFO, prefix, text);
}

void log_error_lines(struct supervisor *supervisor, const char *prefix, const char *text) {
	write_lines(supervisor, LOG_ERR, prefix, text);
}

static void remember(struct supervisor *supervisor, struct history_entry *entry) {
	/* Only the control socket shows the history. */
	if (supervisor->socket != nullptr) {
		history_add(logger_history(supervisor->logger), entry);
	}
}

/* `instance` may be nullptr. */
static struct history_entry entry_for(const struct slot *slot, const struct instance *instance,
                                      enum history_kind kind, const char *reason) {
	return (struct history_entry){
		.kind = kind,
		.name = slot->service->config->name,
		.instance = (int)slot->record.index,
		.numbered = slot->service->config->instances > 1 || slot->record.index > 0,
		.generation = instance != nullptr ? instance->record->generation
	                                          : slot->record.generation,
		.pid = instance != nullptr ? instance->pid : 0,
		.reason = reason,
	};
}

static struct note note_for(const struct slot *slot, int priority) {
	return (struct note){priority, slot->service->config->name, slot->record.index};
}

void log_about(const struct run *run, const char *format, ...) {
	struct error line;
	va_list args;
	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	struct supervisor *supervisor = supervisor_of(run->instance);
	const struct slot *slot = run->instance->slot;
	struct note note = note_for(slot, LOG_WARNING);
	logger_say(supervisor->logger, &note, "%s: %s", slot_label(slot).text, line.text);
	struct history_entry entry = entry_for(slot, run->instance, HISTORY_NOTE, line.text);
	remember(supervisor, &entry);
}

void log_supervisor(struct supervisor *supervisor, int priority, const char *format, ...) {
	struct error line;
	va_list args;
	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	logger_say(supervisor->logger, &(struct note){.priority = priority}, "%s", line.text);
	remember(supervisor, &(struct history_entry){
				     .kind = HISTORY_NOTE, .instance = -1, .reason = line.text});
}

void log_signal_request(struct supervisor *supervisor, const char *request,
                        const struct signalfd_siginfo *signal) {
	char words[64];
	snprintf(words, sizeof(words), "%s (SIG%s)", request,
	         format_signal((int)signal->ssi_signo).text);
	/* A terminal's signals come from the kernel. */
	uid_t uid = signal->ssi_code <= 0 ? signal->ssi_uid : (uid_t)-1;
	struct history_entry entry = history_request(uid, (pid_t)signal->ssi_pid, words);
	remember(supervisor, &entry);
}

void host_last_output(const struct instance *instance, struct buf *text) {
	const struct run *run = instance->host;
	if (run != nullptr && run->capture != nullptr) {
		capture_tail(run->capture, text);
	}
}

void log_note_exit(const struct instance *instance) {
	if (clock_now() - instance->record->started_us > QUIET_RUN_US) {
		instance->slot->host_noise = 0;
	}
}

/* Counts a slot's unasked endings, and says whether this event belongs to one that is left out. */
static bool repetitive(const struct event *event) {
	struct slot *slot = event->slot;
	bool trying_again = event->instance == nullptr && slot->record.retry_at_us != 0;
	bool asked = slot->record.stop_reason != STOP_NONE || slot->record.upgrade != UPGRADE_NONE;
	if (trying_again) {
		slot->host_noise =
			slot->host_noise < UINT16_MAX ? slot->host_noise + 1 : UINT16_MAX / 2;
	} else if (asked || event->instance == nullptr) {
		slot->host_noise = 0;
	}
	unsigned count = slot->host_noise;
	return count > ENDINGS_IN_FULL && (count & (count - 1)) != 0;
}

/* A wrapper says only what the command's own status cannot. */
static bool worth_a_wrappers_line(const struct event *event) {
	bool plain_exit =
		strcmp(event->reason, exit_describe(event->slot->record.last_exit).text) == 0;
	return event->weight == WEIGHT_TROUBLE && !plain_exit;
}

void host_event(const struct event *event) {
	struct supervisor *supervisor = event->slot->service->core->host;
	if (supervisor->control != nullptr) {
		control_publish(supervisor->control, event);
	}
	if (event->weight > WEIGHT_DETAIL || event->state == STATE_STARTING) {
		struct history_entry entry =
			entry_for(event->slot, event->instance, HISTORY_STATE, event->reason);
		entry.state = state_name(event->state);
		remember(supervisor, &entry);
	}
	if (repetitive(event) || event->weight == WEIGHT_DETAIL ||
	    (supervisor->wrapper && !worth_a_wrappers_line(event))) {
		return;
	}
	char pid[24] = "";
	char count[80] = "";
	if (event->instance != nullptr && event->instance->pid > 0) {
		snprintf(pid, sizeof(pid), " (pid %d)", event->instance->pid);
	}
	if (event->instance == nullptr && event->slot->host_noise >= ENDINGS_IN_FULL) {
		snprintf(count, sizeof(count),
		         " (%u times now; the next report comes at twice that)",
		         event->slot->host_noise);
	}
	struct note note =
		note_for(event->slot, event->weight == WEIGHT_TROUBLE ? LOG_ERR : LOG_INFO);
	logger_say(supervisor->logger, &note, "%s%s %s: %s%s", slot_label(event->slot).text, pid,
	           state_name(event->state), event->reason, count);
}

void host_shutting_down(struct core *core, const char *reason) {
	struct supervisor *supervisor = core->host;
	if (supervisor->wrapper) {
		return;
	}
	if (supervisor->signals.cause != 0) {
		log_supervisor(supervisor, LOG_INFO, "shutting down: got SIG%s%s",
		               format_signal(supervisor->signals.cause).text,
		               supervisor->signals.cause == SIGINT ? "; another kills everything"
		                                                   : "");
	} else {
		log_supervisor(supervisor, LOG_INFO, "shutting down: %s", reason);
	}
}
