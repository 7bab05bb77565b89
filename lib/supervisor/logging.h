/* The supervisor's own lines: what happened, and why. */
#ifndef SUPERVISOR_LOGGING_H
#define SUPERVISOR_LOGGING_H

#include "core/view.h"

struct run;
struct supervisor;

void log_note_exit(const struct instance *instance);
void log_lines(struct supervisor *supervisor, const char *prefix, const char *text);
[[gnu::format(printf, 2, 3)]] void log_about(const struct run *run, const char *format, ...);
struct exit_text describe_wait_status(int wait_status);
struct exit_status exit_status_of(int wait_status);

#endif
