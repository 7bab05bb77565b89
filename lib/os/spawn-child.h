/* What passes between spawn.c and the child's side of it. */
#ifndef OS_SPAWN_CHILD_H
#define OS_SPAWN_CHILD_H

#include "os/spawn.h"

#if defined(__x86_64__) || defined(__aarch64__)
#define CHILD_LEAVES_ERRNO_ALONE 1
#else
#define CHILD_LEAVES_ERRNO_ALONE 0
#endif

enum child_step {
	STEP_CGROUP,
	STEP_DESCRIPTORS,
	STEP_SESSION,
	STEP_LIMIT,
	STEP_NICE,
	STEP_OOM,
	STEP_GROUP,
	STEP_USER,
	STEP_DIRECTORY,
	STEP_EXEC,
};

/* All that it points to is a copy, which lasts until the exec. */
struct child_plan {
	struct spawn_spec spec;
	struct account account;
	struct limit *limits;
	size_t limit_count;
	int umask, nice;
	char oom_score_adj[8];    /* empty: inherited */
	struct rlimit file_limit; /* zero: unchanged */
	char *pid_digits;         /* in envp, or nullptr */
	int close_up_to;          /* where close_range is missing; else 0 */

	/* Set by a child that failed. */
	enum child_step step;
	int error;
};

/* `data` is the plan. */
int child_main(void *data);

#endif
