/* Runs `on_shutdown`, once for each stop however many supervisors see that stop through. */
#ifndef SUPERVISOR_HOOK_H
#define SUPERVISOR_HOOK_H

#include "supervisor/helper.h"

void hook_ended(void *data, enum helper_outcome outcome, const char *why);

#endif
