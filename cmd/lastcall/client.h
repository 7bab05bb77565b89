/* Sends a request to a supervisor, and shows the reply. */
#ifndef LASTCALL_CLIENT_H
#define LASTCALL_CLIENT_H

#include "control/command.h"

/* `fd` is connected. Returns the exit code, having reported any error. */
int client_run(int fd, struct invocation *invocation);

#endif
