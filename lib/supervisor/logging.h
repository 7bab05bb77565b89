/* The supervisor's own lines: what happened, and why. */
#ifndef SUPERVISOR_LOGGING_H
#define SUPERVISOR_LOGGING_H

#include <sys/signalfd.h>
#include <syslog.h>

#include "core/host.h"
#include "core/view.h"
#include "log/history_entry.h"
#include "log/notes.h"

struct run;
struct supervisor;

/* Both write each line of `text` to the log. */
void log_lines(struct supervisor *supervisor, const char *prefix, const char *text);
void log_error_lines(struct supervisor *supervisor, const char *prefix, const char *text);
/* Warnings, for the log and for that service's history. */
[[gnu::format(printf, 2, 3)]] void log_about(const struct run *run, const char *format, ...);
[[gnu::format(printf, 2, 3)]] void log_about_slot(const struct slot *slot, const char *format, ...);
/* For the log and for every service's history. `priority` is LOG_INFO, LOG_WARNING or LOG_ERR. */
[[gnu::format(printf, 3, 4)]] void log_supervisor(struct supervisor *supervisor, int priority,
                                                  const char *format, ...);
/* Notes in the history who has asked, with a signal, for "reload" or "shutdown". */
void log_signal_request(struct supervisor *supervisor, const char *request,
                        const struct signalfd_siginfo *signal);

/* `instance` may be nullptr. */
struct history_entry history_entry_for(const struct slot *slot, const struct instance *instance,
                                       enum history_kind kind, const char *reason);
struct note note_for(const struct slot *slot, int priority);
void log_to_history(struct supervisor *supervisor, struct history_entry *entry);

struct exit_text describe_wait_status(int wait_status);
struct exit_status exit_status_of(int wait_status);

#endif
