/* memory_max, cpu_max and tasks_max: a cgroup for each instance that has any of them. */
#ifndef SUPERVISOR_CGROUP_H
#define SUPERVISOR_CGROUP_H

#include "base/error.h"

struct run;

/* Gives the cgroup.procs that its main command is to enter. Without limits it does nothing. */
[[nodiscard]] int cgroup_open(struct run *run, int *procs_fd, struct error *error);
/* Sets the limits of a run that was taken over again: systemd's restart has lifted them. */
void cgroup_adopt(struct run *run);
/* Once its processes are gone. */
void cgroup_remove(struct run *run);

/* Tells the core if the kernel's OOM killer caused this exit of the main process. */
void cgroup_note_exit(struct run *run, int wait_status);

#endif
