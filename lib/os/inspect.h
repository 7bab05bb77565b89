/* What /proc shows of a process only to its own user, or to the privileged. */
#ifndef OS_INSPECT_H
#define OS_INSPECT_H

#include <sys/types.h>

#include "base/buf.h"

/* Adds the variables that it was started with, each ending in a NUL; or nothing. */
void inspect_environment(pid_t pid, struct buf *text);
/* The inode of the pipe that it has under that number, or 0. */
uint32_t inspect_pipe(pid_t pid, int number);
/* In nanoseconds, or 0. */
uint64_t inspect_timer_slack(pid_t pid);

#endif
