#include "supervisor/logging.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/units.h"
#include "core/host.h"
#include "core/view.h"
#include "log/history.h"
#include "log/log.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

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

void log_to_history(struct supervisor *supervisor, struct history_entry *entry) {
	/* Only the control socket shows the history. */
	if (supervisor->socket != nullptr) {
		history_add(logger_history(supervisor->logger), entry);
	}
}

struct history_entry history_entry_for(const struct slot *slot, const struct instance *instance,
                                       enum history_kind kind, const char *reason) {
	return (struct history_entry){
		.kind = kind,
		.name = slot->service->config->name,
		.instance = (int)slot->record->index,
		.numbered = slot->service->config->instances > 1 || slot->record->index > 0,
		.generation = instance != nullptr ? instance->record->generation
	                                          : slot->record->generation,
		.pid = instance != nullptr ? instance->pid : 0,
		.reason = reason,
	};
}

struct note note_for(const struct slot *slot, int priority) {
	return (struct note){priority, slot->service->config->name, slot->record->index};
}

[[gnu::format(printf, 3, 0)]] static void
warn(const struct slot *slot, const struct instance *instance, const char *format, va_list args) {
	struct error line;
	vsnprintf(line.text, sizeof(line.text), format, args);
	struct supervisor *supervisor = slot->service->core->host;
	struct note note = note_for(slot, LOG_WARNING);
	logger_say(supervisor->logger, &note, "%s: %s", slot_label(slot).text, line.text);
	struct history_entry entry = history_entry_for(slot, instance, HISTORY_NOTE, line.text);
	log_to_history(supervisor, &entry);
}

void log_about(const struct run *run, const char *format, ...) {
	va_list args;
	va_start(args, format);
	warn(run->instance->slot, run->instance, format, args);
	va_end(args);
}

void log_about_slot(const struct slot *slot, const char *format, ...) {
	va_list args;
	va_start(args, format);
	warn(slot, nullptr, format, args);
	va_end(args);
}

void log_supervisor(struct supervisor *supervisor, int priority, const char *format, ...) {
	struct error line;
	va_list args;
	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	logger_say(supervisor->logger, &(struct note){.priority = priority}, "%s", line.text);
	log_to_history(
		supervisor,
		&(struct history_entry){.kind = HISTORY_NOTE, .instance = -1, .reason = line.text});
}

void log_signal_request(struct supervisor *supervisor, const char *request,
                        const struct signalfd_siginfo *signal) {
	char words[64];
	snprintf(words, sizeof(words), "%s (SIG%s)", request,
	         format_signal((int)signal->ssi_signo).text);
	/* A terminal's signals come from the kernel. */
	uid_t uid = signal->ssi_code <= 0 ? signal->ssi_uid : (uid_t)-1;
	struct history_entry entry = history_request(uid, (pid_t)signal->ssi_pid, words);
	log_to_history(supervisor, &entry);
}

void host_last_output(const struct instance *instance, struct buf *text) {
	const struct run *run = instance->host;
	if (run != nullptr && run->capture != nullptr) {
		capture_tail(run->capture, text);
	}
}
