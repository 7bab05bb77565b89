/*
 * As the first process of a machine, lastcall stays a tiny init that cannot fail, and runs the
 * supervisor as its child. So even a crash of the supervisor leads to a takeover, not to a panic.
 */
#ifndef OS_MACHINE_H
#define OS_MACHINE_H

#include "base/error.h"

/* Returns at once in any other process, the PID 1 of a container included. */
void machine_init(char **argv);

/* For the supervisor: the machine is to restart when it exits. Fails unless it is init's child. */
[[nodiscard]] int machine_request_reboot(struct error *error);
/* The same for a power-off, unless something else was asked for. Elsewhere it does nothing. */
void machine_note_shutdown();

#endif
