/* Lends our terminal to a wrapped command, so that the shell's job control sees the two as one. */
#ifndef SUPERVISOR_TERMINAL_H
#define SUPERVISOR_TERMINAL_H

#include <sys/types.h>

struct supervisor;

bool terminal_present(void);
bool terminal_is_ours(void);
void terminal_child_stopped(struct supervisor *supervisor, pid_t group, int signal);
void terminal_resume(pid_t group);
void terminal_take_back(pid_t group);

#endif
