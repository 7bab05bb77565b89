/* What passes between spawn.c and the child's side of it. */
#ifndef OS_SPAWN_CHILD_H
#define OS_SPAWN_CHILD_H

#include "os/spawn.h"

#if defined(__x86_64__) || defined(__aarch64__)
constexpr bool CHILD_LEAVES_ERRNO_ALONE = true;
#else
constexpr bool CHILD_LEAVES_ERRNO_ALONE = false;
#endif

enum child_step : uint8_t {
	STEP_CGROUP,
	STEP_DESCRIPTORS,
	STEP_SESSION,
	STEP_LIMIT,
	STEP_NICE,
	STEP_OOM,
	STEP_GROUP,
	STEP_USER,
	STEP_CAPABILITIES,
	STEP_NO_NEW_PRIVILEGES,
	STEP_DIRECTORY,
	STEP_EXEC,
};

/* What a child that fails writes to its pipe. */
struct child_report {
	int error;
	enum child_step step;
	/* The start of a program that exists and could not be run, which shows why. */
	uint16_t head_length;
	char head[1024];
};

/* All that it points to is a copy, which lasts until the exec. */
struct child_plan {
	struct spawn_spec spec;
	struct account account;
	struct limit *limits;
	size_t limit_count;
	int umask, nice;
	uint64_t capabilities;
	bool no_new_privileges;
	char oom_score_adj[8];    /* empty: inherited */
	struct rlimit file_limit; /* zero: unchanged */
	char *pid_digits;         /* in envp, or nullptr */

	int pipe[2];
	/* It shares our descriptors at first, and writes one byte once it has its own. */
	bool shares_fds;
	int close_up_to; /* where close_range is missing; else 0 */
	int *stored_fds; /* for a transparent one to close */
	size_t stored_count;

	struct child_report report;
};

/* `data` is the plan. */
int child_main(void *data);
/* The steps from STEP_LIMIT on. Returns only if one fails, with the plan's report filled in. */
void child_exec(struct child_plan *plan);
void child_explain(const struct child_plan *plan, const struct child_report *report,
                   struct spawn_failure *failure);

#endif
