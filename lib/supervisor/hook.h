/* Runs `on_shutdown`, once for each stop however many supervisors see that stop through. */
#ifndef SUPERVISOR_HOOK_H
#define SUPERVISOR_HOOK_H

#include "os/children.h"

void hook_exited(struct child *child, int wait_status);

#endif
