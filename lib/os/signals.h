/* Signals arrive through a descriptor, and none through a handler. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include "base/util.h"

/*
 * Blocks every signal (but Ctrl-Z's, unless `take_stops`) and stops ignoring any, so that children
 * inherit nothing. Returns a signalfd, or a negative errno. `*hangup_ignored`: as under nohup.
 */
int signals_take(bool take_stops, bool *hangup_ignored);
/* Stops our process group as Ctrl-Z would, and returns when it is continued or cannot be stopped.
 */
void signals_suspend(void);

#endif
