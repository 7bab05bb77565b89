#include "os/spawn.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/list.h"
#include "base/packer.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/spawn-child.h"

constexpr int UNDER_WAY_MAX = 8;
constexpr int STACK_BYTES = 8192;
/* After this a child counts as stuck, and is looked at ever more rarely. */
constexpr usec_t STUCK_AFTER_US = 100 * USEC_PER_MS;

struct spawn {
	struct list link;
	usec_t began_us;
	pid_t before_exec; /* the kernel clears it, and wakes us, at the exec or the exit */
	struct child_plan plan;
	struct process_id unsaved_id;
};

static struct list under_way = {&under_way, &under_way};
static struct rlimit given_file_limit;
/* A child that changes its user in our memory makes us both undumpable, until it has left. */
static bool undumpable;

void spawn_raise_file_limit(void) {
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
		given_file_limit = limit;
	}
}

void spawn_restore_file_limit(void) {
	if (given_file_limit.rlim_max != 0) {
		setrlimit(RLIMIT_NOFILE, &given_file_limit);
	}
}

/* With a spare place before it, for exec_file. */
static char **pack_list(struct packer *packer, char *const *list) {
	pack_align(packer);
	pack_bytes(packer, nullptr, sizeof(char *));
	return pack_texts(packer, (const char *const *)list,
	                  list != nullptr ? texts_count(list) : 0);
}

static void pack_plan(struct packer *packer, const struct spawn_spec *spec,
                      struct child_plan *plan) {
	static const struct service_config plain = {.umask = SETTING_INHERITED,
	                                            .nice = SETTING_INHERITED,
	                                            .oom_score_adj = SETTING_INHERITED};
	const struct service_config *settings = spec->settings != nullptr ? spec->settings : &plain;
	*plan = (struct child_plan){
		.spec = *spec,
		.account = *spec->account,
		.limit_count = settings->limit_count,
		.umask = settings->umask,
		.nice = settings->nice,
		.file_limit = given_file_limit,
	};
	plan->limits =
		pack_bytes(packer, settings->limits, plan->limit_count * sizeof(struct limit));
	plan->account.groups = pack_bytes(packer, spec->account->groups,
	                                  spec->account->group_count * sizeof(gid_t));
	plan->account.name = pack_text(packer, spec->account->name);
	plan->spec.argv = pack_list(packer, spec->argv);
	plan->spec.envp = pack_list(packer, spec->envp);
	plan->spec.directory = pack_text(packer, spec->directory);
	plan->spec.program =
		pack_text(packer, spec->program != nullptr ? spec->program : spec->argv[0]);
	plan->spec.search_path =
		pack_text(packer, spec->search_path != nullptr ? spec->search_path : DEFAULT_PATH);
	if (settings->oom_score_adj != SETTING_INHERITED) {
		snprintf(plan->oom_score_adj, sizeof(plan->oom_score_adj), "%7d",
		         settings->oom_score_adj);
	}
}

static bool has_close_range(void) {
	static int works = -1;
	if (works < 0) {
		works = syscall(SYS_close_range, ~0U, ~0U, 0) == 0;
	}
	return works;
}

void spawn_spec_close(const struct spawn_spec *spec) {
	if (spec->cgroup_fd > 0) {
		close(spec->cgroup_fd);
	}
	for (int i = 0; i < spec->fd_count; i++) {
		if ((spec->lent >> i & 1) != 0) {
			close(spec->fds[i]);
		}
	}
}

static int clone_child(struct spawn *spawn, void *stack_top) {
	struct child_plan *plan = &spawn->plan;
	for (char *const *entry = plan->spec.envp; *entry != nullptr; entry++) {
		if (**entry == 'L' && strcmp(*entry, SPAWN_LISTEN_PID) == 0) {
			plan->pid_digits = strchr(*entry, '=') + 1;
		}
	}
	int flags = SIGCHLD | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_VM;
	if (has_close_range()) {
		flags |= CLONE_FILES;
	} else {
		plan->close_up_to = fdstore_highest();
	}
	/* Without CLONE_VFORK, the kernel would give a child's OOM score to all who share its
	 * memory. */
	if (!CHILD_LEAVES_ERRNO_ALONE || plan->oom_score_adj[0] != '\0' ||
	    plan->spec.cgroup_fd != 0) {
		flags |= CLONE_VFORK;
	}
	undumpable |= plan->account.uid != (uid_t)-1 || plan->account.gid != (gid_t)-1;
	*plan->spec.id = (struct process_id){.born_from = ticks_now()};
	spawn->before_exec = 1;
	spawn->began_us = clock_now();
	return clone(child_main, stack_top, flags, plan, &plan->spec.id->pid, nullptr,
	             &spawn->before_exec);
}

int spawn_start(const struct spawn_spec *spec, struct error *error) {
	struct child_plan measured;
	size_t head = STACK_BYTES + sizeof(struct spawn);
	struct packer packer = {.used = head};
	pack_plan(&packer, spec, &measured);
	char *block = malloc(packer.used);
	if (block == nullptr) {
		spawn_spec_close(spec);
		return error_no_memory(error);
	}
	struct spawn *spawn = (void *)(block + STACK_BYTES);
	pack_plan(&(struct packer){block, head}, spec, &spawn->plan);
	if (spec->id == nullptr) {
		spawn->plan.spec.id = &spawn->unsaved_id;
	}
	pid_t pid = clone_child(spawn, block + STACK_BYTES);
	if (pid < 0) {
		int code = errno;
		spawn_spec_close(spec);
		free(block);
		return error_system(error, code, "cannot create a process");
	}
	list_append(&under_way, &spawn->link);
	return pid;
}

void spawn_disown(void *data) {
	list_for_each (link, &under_way) {
		struct spawn_spec *spec = &CONTAINER_OF(link, struct spawn, link)->plan.spec;
		if (spec->data == data) {
			spec->done = nullptr;
		}
	}
}

static void explain(const struct child_plan *plan, struct spawn_failure *failure) {
	static const char *const attempts[] = {
		[STEP_DESCRIPTORS] = "cannot pass its descriptors",
		[STEP_CGROUP] = "cannot enter its cgroup",
		[STEP_SESSION] = "cannot make its session",
		[STEP_LIMIT] = "cannot set its `limit`",
		[STEP_NICE] = "cannot set its `nice`",
		[STEP_OOM] = "cannot set its `oom_score_adj`",
	};
	failure->exit_code = RESULT_FAILED;
	if (plan->step == STEP_EXEC) {
		bool missing = plan->error == ENOENT || plan->error == ENOTDIR;
		failure->exit_code = missing ? RESULT_NOT_FOUND : RESULT_NOT_EXECUTABLE;
		error_system(&failure->error, plan->error, "cannot run %s", plan->spec.argv[0]);
	} else if (plan->step == STEP_GROUP || plan->step == STEP_USER) {
		error_system(&failure->error, plan->error, "cannot run as %s%s", plan->account.name,
		             geteuid() != 0 ? ", which takes a supervisor run by root" : "");
	} else if (plan->step == STEP_DIRECTORY) {
		error_system(&failure->error, plan->error, "cannot enter %s", plan->spec.directory);
	} else {
		error_system(&failure->error, plan->error, "%s", attempts[plan->step]);
	}
}

static void finish(struct spawn *spawn) {
	const struct child_plan *plan = &spawn->plan;
	struct spawn_failure failure;
	spawn_spec_close(&plan->spec);
	if (plan->error != 0) {
		explain(plan, &failure);
	}
	if (plan->spec.done != nullptr) {
		plan->spec.done(plan->spec.data, plan->error != 0 ? &failure : nullptr);
	}
	free((char *)spawn - STACK_BYTES);
}

static bool pending(const struct spawn *spawn) {
	return __atomic_load_n(&spawn->before_exec, __ATOMIC_ACQUIRE) != 0;
}

/* The oldest that is not stuck, and how many are not. */
static struct spawn *oldest_moving(size_t *count) {
	struct spawn *oldest = nullptr;
	usec_t since = list_empty(&under_way) ? 0 : clock_now() - STUCK_AFTER_US;
	*count = 0;
	for (struct list *link = under_way.prev; link != &under_way; link = link->prev) {
		struct spawn *spawn = CONTAINER_OF(link, struct spawn, link);
		if (spawn->began_us < since) {
			break;
		}
		oldest = spawn;
		++*count;
	}
	return oldest;
}

bool spawn_has_room(void) {
	size_t count = 0;
	oldest_moving(&count);
	return count < UNDER_WAY_MAX;
}

static struct spawn *first_finished(void) {
	list_for_each (link, &under_way) {
		// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a spawn is unlisted before its end.
		if (!pending(CONTAINER_OF(link, struct spawn, link))) {
			return CONTAINER_OF(link, struct spawn, link);
		}
	}
	return nullptr;
}

bool spawn_collect(bool wait) {
	size_t count = 0;
	struct spawn *oldest =
		wait && first_finished() == nullptr ? oldest_moving(&count) : nullptr;
	if (oldest != nullptr) {
		struct timespec moment = clock_timespec(SPAWN_WAIT_US);
		syscall(SYS_futex, &oldest->before_exec, FUTEX_WAIT, 1, &moment);
	}
	bool any = false;
	for (struct spawn *spawn; (spawn = first_finished()) != nullptr; any = true) {
		list_remove(&spawn->link);
		finish(spawn);
	}
	if (undumpable && list_empty(&under_way)) {
		undumpable = false;
		prctl(PR_SET_DUMPABLE, 1);
	}
	return any;
}

usec_t spawn_next_look(void) {
	if (list_empty(&under_way)) {
		return USEC_NEVER;
	}
	usec_t now = clock_now();
	usec_t age = now - CONTAINER_OF(under_way.prev, struct spawn, link)->began_us;
	return age < STUCK_AFTER_US ? 0 : now + usec_min(age / 8, USEC_PER_SEC);
}
