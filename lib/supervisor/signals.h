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
	int cause;     /* the signal that is being obeyed */
};

[[nodiscard]] int signals_begin(struct supervisor *supervisor, struct error *error);
/* Returns whether any child was reaped. */
bool signals_reap(struct supervisor *supervisor);

#endif
