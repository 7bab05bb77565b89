/* What each signal means to a supervisor with a config, and to a wrapper. */
#ifndef SUPERVISOR_SIGNALS_H
#define SUPERVISOR_SIGNALS_H

#include <ev.h>

#include "base/error.h"

struct supervisor;

struct signals {
	ev_io io;
	bool hangup_ignored, had_terminal, interrupted;
	bool repeated; /* a signal has asked again for an end that was under way */
	bool reap_due; /* SIGCHLD has come, and may stand for more than one exit */
	usec_t reap_after_us;
	int cause; /* the signal that is being obeyed */
};

[[nodiscard]] int signals_begin(struct supervisor *supervisor, struct error *error);
/* A main process has ended, of that signal or, with 0, of none. */
void signals_note_exit(const struct supervisor *supervisor, int signal);
/* Where `exit_code` stands for the signal that ended a wrapped command, it ends us too. */
int signals_end_like_command(int exit_code);
/* Returns whether any child was reaped. */
bool signals_reap(struct supervisor *supervisor);

#endif
