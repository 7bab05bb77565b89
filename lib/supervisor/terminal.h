/* Lends our terminal to a wrapped command, so that the shell's job control sees the two as one. */
#ifndef SUPERVISOR_TERMINAL_H
#define SUPERVISOR_TERMINAL_H

#include <sys/types.h>

struct run;
struct supervisor;

bool terminal_present(void);
bool terminal_is_ours(void);
void terminal_child_stopped(struct supervisor *supervisor, pid_t group, int signal);
void terminal_resume(pid_t group);
void terminal_command_started(const struct run *run);
/* Takes the terminal back. Returns whether Ctrl-C has called off the command's restart. */
bool terminal_command_exited(const struct run *run, int wait_status);

#endif
