/* Replaces the supervisor by the binary now on disk, once that has shown that it can take over. */
#ifndef SUPERVISOR_REEXEC_H
#define SUPERVISOR_REEXEC_H

#include <sys/types.h>

#include "base/error.h"

struct supervisor;

/* What the binary before an exec tells the one after it, in these variables. */
#define HANDOVER_VARIABLE "LASTCALL_HANDOVER"
#define SOCKET_VARIABLE "LASTCALL_HANDOVER_SOCKET"

struct handover {
	bool happened;
	int lock, client;
	pid_t keeper;
};

void handover_read(struct supervisor *supervisor);
/* Answers the client that asked for the reexec, if there is one. `fault` may be nullptr. */
void handover_answer(struct supervisor *supervisor, const char *fault);
[[nodiscard]] int reexec(void *data, struct error *error);
void reexec_cancel(struct supervisor *supervisor);

#endif
