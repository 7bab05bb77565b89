#include "os/spawn.h"

#include <fcntl.h>
#include <poll.h>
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
	pid_t pid;
	bool holds_fds; /* the pipe's write end and those that are lent, until the child has its own
	                 */
	bool failed;
	struct process_id unsaved_id;
	struct child_plan plan;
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

/* With a spare entry before it, for exec_file. */
static char **pack_list(struct packer *packer, char *const *list) {
	pack_align(packer);
	pack_bytes(packer, nullptr, sizeof(char *));
	return pack_texts(packer, (const char *const *)list,
	                  list != nullptr ? texts_count(list) : 0);
}

/* They lack close-on-exec, like those that we were started with. */
static void pack_stored_fds(struct packer *packer, struct child_plan *plan) {
	pack_align(packer);
	plan->stored_fds = pack_bytes(packer, nullptr, 0);
	for (int fd = STORED_FD_MIN; fd <= fdstore_highest(); fd++) {
		if (fdstore_holds(fd)) {
			pack_bytes(packer, &fd, sizeof(fd));
			plan->stored_count++;
		}
	}
}

static void pack_plan(struct packer *packer, const struct spawn_spec *spec,
                      struct child_plan *plan) {
	static const struct service_config plain = {.umask = SETTING_INHERITED,
	                                            .nice = SETTING_INHERITED,
	                                            .oom_score_adj = SETTING_INHERITED,
	                                            .shared = &service_shared_none};
	const struct service_config *settings = spec->settings != nullptr ? spec->settings : &plain;
	*plan = (struct child_plan){
		.spec = *spec,
		.account = *spec->account,
		.limit_count = settings->limit_count,
		.umask = settings->umask,
		.nice = settings->nice,
		.capabilities = settings->shared->capabilities,
		.no_new_privileges = settings->no_new_privileges,
		.file_limit = given_file_limit,
	};
	plan->spec.ignored |= settings->shared->ignore_signals;
	pack_align(packer);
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
	if (spec->transparent) {
		pack_stored_fds(packer, plan);
	}
	if (settings->oom_score_adj != SETTING_INHERITED) {
		snprintf(plan->oom_score_adj, sizeof(plan->oom_score_adj), "%7d",
		         settings->oom_score_adj);
	}
}

/* The block that holds it begins with the child's stack. */
static struct spawn *spawn_create(const struct spawn_spec *spec) {
	struct child_plan measured;
	size_t head = STACK_BYTES + sizeof(struct spawn);
	struct packer packer = {.used = head};
	pack_plan(&packer, spec, &measured);
	char *block = malloc(packer.used);
	if (block == nullptr) {
		return nullptr;
	}
	struct spawn *spawn = (void *)(block + STACK_BYTES);
	pack_plan(&(struct packer){block, head}, spec, &spawn->plan);
	return spawn;
}

static void spawn_destroy(struct spawn *spawn) {
	free((char *)spawn - STACK_BYTES);
}

void spawn_replace(const struct spawn_spec *spec, struct spawn_failure *failure) {
	struct spawn *spawn = spawn_create(spec);
	if (spawn == nullptr) {
		failure->exit_code = RESULT_FAILED;
		error_no_memory(&failure->error);
		return;
	}
	child_exec(&spawn->plan);
	child_explain(&spawn->plan, &spawn->plan.report, failure);
	spawn_destroy(spawn);
}

int spawn_highest_number(void) {
	struct rlimit limit = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	return (limit.rlim_cur / 2 < SPAWN_FD_MAX ? (int)limit.rlim_cur / 2 : SPAWN_FD_MAX) - 1;
}

void spawn_spec_lend(struct spawn_spec *spec, int number, int fd) {
	while (spec->fd_count <= number) {
		spec->fds[spec->fd_count++] = -1;
	}
	spec->fds[number] = fd;
	spec->lent |= UINT64_C(1) << number;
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

static int flags_to_share(const struct child_plan *plan) {
	/* The OOM killer's score, and its blow, go to all who share a process's memory. */
	bool memory = CHILD_LEAVES_ERRNO_ALONE && plan->oom_score_adj[0] == '\0' &&
	              plan->spec.cgroup_fd == 0;
	bool fds = !plan->spec.transparent && has_close_range();
	return (memory ? CLONE_VM : 0) | (fds ? CLONE_FILES : 0);
}

static pid_t clone_child(struct spawn *spawn, int shared) {
	struct child_plan *plan = &spawn->plan;
	plan->shares_fds = (shared & CLONE_FILES) != 0;
	return clone(child_main, spawn, SIGCHLD | CLONE_PARENT_SETTID | shared, plan,
	             &plan->spec.id->pid);
}

static pid_t create_child(struct spawn *spawn) {
	struct child_plan *plan = &spawn->plan;
	for (char *const *entry = plan->spec.envp; *entry != nullptr; entry++) {
		if (**entry == 'L' && strcmp(*entry, SPAWN_LISTEN_PID) == 0) {
			plan->pid_digits = strchr(*entry, '=') + 1;
		}
	}
	plan->close_up_to = plan->spec.transparent || has_close_range() ? 0 : fdstore_highest();
	undumpable |= plan->account.uid != (uid_t)-1 || plan->account.gid != (gid_t)-1;
	if (plan->spec.id == nullptr) {
		plan->spec.id = &spawn->unsaved_id;
	}
	*plan->spec.id = (struct process_id){.born_from = ticks_now()};
	spawn->began_us = clock_now();
	pid_t pid = clone_child(spawn, flags_to_share(plan));
	/* An emulator has only the plain fork, for which the child's code is the same. */
	return pid < 0 && errno == EINVAL ? clone_child(spawn, 0) : pid;
}

static void release_fds(struct spawn *spawn) {
	if (spawn->holds_fds) {
		spawn->holds_fds = false;
		close(spawn->plan.pipe[1]);
		spawn_spec_close(&spawn->plan.spec);
	}
}

int spawn_start(const struct spawn_spec *spec, struct error *error) {
	struct spawn *spawn = spawn_create(spec);
	if (spawn == nullptr) {
		spawn_spec_close(spec);
		return error_no_memory(error);
	}
	int *ends = spawn->plan.pipe;
	ends[0] = ends[1] = -1;
	spawn->holds_fds = true;
	spawn->failed = false;
	spawn->pid = pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0 ? -1 : create_child(spawn);
	if (spawn->pid < 0) {
		int result = error_system(error, errno, "cannot create a process");
		fd_close(&ends[0]);
		release_fds(spawn);
		spawn_destroy(spawn);
		return result;
	}
	if (!spawn->plan.shares_fds) {
		release_fds(spawn);
	}
	list_append(&under_way, &spawn->link);
	return spawn->pid;
}

void spawn_disown(void *data) {
	list_for_each (link, &under_way) {
		struct spawn_spec *spec = &CONTAINER_OF(link, struct spawn, link)->plan.spec;
		if (spec->data == data) {
			spec->done = nullptr;
		}
	}
}

/* Returns whether the child has left our memory. One that has failed is left until its exit. */
static bool hear(struct spawn *spawn) {
	struct child_plan *plan = &spawn->plan;
	char bytes[1 + sizeof(struct child_report)];
	ssize_t size = 0;
	while ((size = read(plan->pipe[0], bytes, sizeof(bytes))) > 0) {
		if ((size_t)size >= sizeof(struct child_report)) {
			spawn->failed = true;
			memcpy(&plan->report, bytes + size - sizeof(plan->report),
			       sizeof(plan->report));
		}
		release_fds(spawn);
	}
	return size == 0 && !spawn->failed;
}

void spawn_restore_dumpable(void) {
	undumpable = !list_empty(&under_way);
	if (!undumpable) {
		prctl(PR_SET_DUMPABLE, 1);
	}
}

static void finish(struct spawn *spawn) {
	const struct child_plan *plan = &spawn->plan;
	struct spawn_failure failure;
	list_remove(&spawn->link);
	release_fds(spawn);
	close(plan->pipe[0]);
	if (undumpable) {
		spawn_restore_dumpable();
	}
	if (spawn->failed) {
		child_explain(plan, &plan->report, &failure);
	}
	if (plan->spec.done != nullptr) {
		plan->spec.done(plan->spec.data, spawn->failed ? &failure : nullptr);
	}
	spawn_destroy(spawn);
}

void spawn_reaped(pid_t pid) {
	list_for_each (link, &under_way) {
		struct spawn *spawn = CONTAINER_OF(link, struct spawn, link);
		if (spawn->pid == pid) {
			hear(spawn);
			finish(spawn);
			return;
		}
	}
}

/* How many are not stuck. */
static size_t count_moving(void) {
	usec_t since = list_empty(&under_way) ? 0 : clock_now() - STUCK_AFTER_US;
	size_t count = 0;
	for (struct list *link = under_way.prev;
	     link != &under_way && CONTAINER_OF(link, struct spawn, link)->began_us >= since;
	     link = link->prev) {
		count++;
	}
	return count;
}

bool spawn_has_room(void) {
	return count_moving() < UNDER_WAY_MAX;
}

bool spawn_collect(bool wait) {
	int wait_ms = wait && count_moving() > 0 ? SPAWN_WAIT_US / USEC_PER_MS : 0;
	bool any = false;
	/* The newest first, a batch at a time. `done` may add spawns, but removes none. */
	for (struct list *link = under_way.prev; link != &under_way; wait_ms = 0) {
		struct spawn *spawns[2 * UNDER_WAY_MAX];
		struct pollfd pipes[COUNT_OF(spawns)];
		size_t count = 0;
		for (; link != &under_way && count < COUNT_OF(spawns); link = link->prev) {
			spawns[count] = CONTAINER_OF(link, struct spawn, link);
			pipes[count] = (struct pollfd){spawns[count]->plan.pipe[0], POLLIN, 0};
			count++;
		}
		poll(pipes, count, wait_ms);
		while (count-- > 0) {
			if (pipes[count].revents != 0 && hear(spawns[count])) {
				finish(spawns[count]);
				any = true;
			}
		}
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
