/* With its default KillMode, systemd sends SIGTERM to a wrapped command before we get to. */
#ifndef SUPERVISOR_KILL_MODE_H
#define SUPERVISOR_KILL_MODE_H

#include "config/service.h"

/* Arranges for a warning when that happens, if the command has steps to take before its signal. */
void kill_mode_watch(const struct service_config *command);

#endif
