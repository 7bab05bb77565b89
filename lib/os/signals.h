/* Signals arrive through a descriptor, and none through a handler. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include "base/util.h"

/*
 * Blocks every signal (but Ctrl-Z's, unless `take_stops`) and stops ignoring any, so that children
 * inherit nothing. Returns whether SIGHUP was being ignored, as under nohup.
 */
bool signals_block(bool take_stops);
/* A signalfd for those that are blocked, or a negative errno. */
int signals_open(void);
/* Stops our process group as Ctrl-Z would, and returns when it is continued or cannot be stopped.
 */
void signals_suspend(void);

#endif
