/* Signals arrive through a descriptor, and none through a handler. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include "base/util.h"

/*
 * Blocks every signal but Ctrl-Z's, and stops ignoring any, so that children inherit nothing.
 * Returns whether SIGHUP was being ignored, as under nohup. If `transparent`, Ctrl-Z's is blocked
 * too, and those that are ignored stay so.
 */
bool signals_block(bool transparent);

/* What a transparent signals_block has changed, for the command. Bit N-1 is for signal N. */
struct given_signals {
	uint64_t blocked, ignored;
};
struct given_signals signals_given(void);
bool signals_ignored(int signal);
/* Returns only if that signal ends no process. */
void signals_die_of(int signal);
/* A signalfd for those that are blocked, or a negative errno. */
int signals_open(void);
/* Stops our process group as Ctrl-Z would. Returns once it is continued, or cannot be stopped. */
void signals_suspend(void);

#endif
