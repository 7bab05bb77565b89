/* Starts a process of an instance, as its user and in its environment. */
#ifndef SUPERVISOR_SPAWNING_H
#define SUPERVISOR_SPAWNING_H

#include "os/spawn.h"
#include "supervisor/state.h"

struct run;

struct variables {
	struct buf text;
	char *items[24];
};
[[gnu::format(printf, 2, 3)]] void variables_add(struct variables *variables, const char *format,
                                                 ...);
[[nodiscard]] int command_expand_text(struct run *run, const char *text, struct buf *out,
                                      struct error *error);
/* The spec for a process of this run that has no input and writes to the run's log. */
[[nodiscard]] int command_prepare(struct run *run, enum role role, struct spawn_spec *spec,
                                  struct error *error);
/* Expands and starts `command`, or the wrapped words if it is nullptr. It consumes `variables`. */
[[nodiscard]] int command_start(struct run *run, enum role role, const char *command,
                                struct variables *variables, struct spawn_spec *spec,
                                struct error *error);
[[nodiscard]] int command_spawn(struct run *run, enum role role, struct spawn_spec *spec,
                                struct error *error);
void command_recall_environment(struct run *run, pid_t pid);

#endif
