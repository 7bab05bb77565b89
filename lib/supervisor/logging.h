/* The supervisor's own lines: what happened, and why. */
#ifndef SUPERVISOR_LOGGING_H
#define SUPERVISOR_LOGGING_H

#include <sys/signalfd.h>
#include <syslog.h>

#include "core/view.h"

struct run;
struct supervisor;

void log_note_exit(const struct instance *instance);
/* Both write each line of `text` to the log. */
void log_lines(struct supervisor *supervisor, const char *prefix, const char *text);
void log_error_lines(struct supervisor *supervisor, const char *prefix, const char *text);
/* A warning, for the log and for that service's history. */
[[gnu::format(printf, 2, 3)]] void log_about(const struct run *run, const char *format, ...);
/* For the log and for every service's history. `priority` is LOG_INFO, LOG_WARNING or LOG_ERR. */
[[gnu::format(printf, 3, 4)]] void log_supervisor(struct supervisor *supervisor, int priority,
                                                  const char *format, ...);
/* Notes in the history who has asked, with a signal, for "reload" or "shutdown". */
void log_signal_request(struct supervisor *supervisor, const char *request,
                        const struct signalfd_siginfo *signal);
// NOLINTNEXTLINE(readability-redundant-declaration)
void host_last_output(const struct instance *instance, struct buf *text);
struct exit_text describe_wait_status(int wait_status);
struct exit_status exit_status_of(int wait_status);

#endif
