/* The timer unit beside a service unit. */
#ifndef IMPORT_SYSTEMD_TIMER_H
#define IMPORT_SYSTEMD_TIMER_H

#include "import/systemd-unit.h"

/* Gives the main service its schedule. Returns whether it has one, and so must be a oneshot. */
bool unit_import_timer(struct unit *unit);

#endif
