/* Sends a request to a supervisor, and shows the reply. */
#ifndef LASTCALL_CLIENT_H
#define LASTCALL_CLIENT_H

#include "control/command.h"

/* Not an exit code: the connection ended with no answer, and nothing has been said. */
constexpr int CLIENT_CUT_OFF = -2;

/* `fd` is connected. Returns the exit code, having reported any error. */
int client_run(int fd, struct invocation *invocation);
/* The same, but the output is added to `out` and not printed. */
int client_fetch(int fd, struct invocation *invocation, struct buf *out);

#endif
