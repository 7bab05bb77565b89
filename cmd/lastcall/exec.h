/* `lastcall exec`: this process becomes the command, so its terminal and signals stay the caller's.
 */
#ifndef LASTCALL_EXEC_H
#define LASTCALL_EXEC_H

#include "control/command.h"

/* As client_run, but it returns only if the command could not be run. */
int exec_run(int fd, struct invocation *invocation);

#endif
