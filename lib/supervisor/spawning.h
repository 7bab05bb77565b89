/* Prepares and starts a process of a service, as its user and in its environment. */
#ifndef SUPERVISOR_SPAWNING_H
#define SUPERVISOR_SPAWNING_H

#include "config/env.h"
#include "core/core.h"
#include "os/children.h"
#include "os/spawn.h"
#include "state/run.h"

struct run;

/*
 * Begin with program_init or program_init_detached, add to it, and end with program_spawn or
 * helper_start. The first error is kept until then, and the steps after it do nothing.
 */
struct program {
	struct spawn_spec spec;
	int result;
	struct error error;

	const struct slot *slot;
	const struct service_config *config;
	struct run *run; /* nullptr if detached */
	enum role role;

	struct buf variables; /* each "KEY=value" ends in a NUL */
	struct buf directory;
	struct strv given, base, words;
	struct env env;
};

/* One of the run's processes: it is in saved state, writes to the run's log and stops with it. */
void program_init(struct program *program, struct run *run, enum role role);
/* One that belongs to no instance, and so may outlive any. It writes to our stderr. */
void program_init_detached(struct program *program, const struct slot *slot,
                           const struct service_config *config);
/* "KEY=value", over anything that the service sets. No shell sees it. */
[[gnu::format(printf, 2, 3)]] void program_setenv(struct program *program, const char *format, ...);
/*
 * After program_setenv: gives it the service's environment, folder and limits, and the words of
 * `command`, or with nullptr the wrapped ones. Without this, the caller sets argv and envp.
 */
void program_expand(struct program *program, const char *command);
/* Consumes it, and has `child` watch the process. A failure's words are in `program->error`. */
[[nodiscard]] int program_spawn(struct program *program, struct child *child);
/* For one that is not spawned after all. */
void program_finish(struct program *program);

/* Expands the variables in `text` as a probe of this run would see them. */
[[nodiscard]] int command_expand_text(struct run *run, const char *text, struct buf *out,
                                      struct error *error);
void command_recall_environment(struct run *run, pid_t pid);

#endif
