#include "supervisor/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "os/cgroupfs.h"
#include "os/fd.h"
#include "supervisor/logging.h"
#include "supervisor/run.h"

/* The kernel's default period for cpu.max is 100 ms. */
constexpr uint64_t QUOTA_US_PER_PERCENT = 1000;

struct cgroup_name {
	char text[256];
};

/* In the whole of our cgroup, when last counted; -1 before that. */
static int64_t known_oom_kills = -1;

static bool has_limits(const struct run *run) {
	const struct service_shared *shared = run->instance->config->shared;
	return shared->memory_max > 0 || shared->cpu_max_percent > 0 || shared->tasks_max > 0;
}

/* The marker keeps apart the generations, and supervisors that share a cgroup. */
static struct cgroup_name name_of(const struct run *run) {
	struct cgroup_name name;
	snprintf(name.text, sizeof(name.text), "%.200s:%u@%" PRIx64, run->instance->config->name,
	         run->instance->slot->record->index, run->record->marker);
	return name;
}

static int open_own(int base, const struct run *run) {
	return openat(base, name_of(run).text, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Returns whether there have been more since the last call. */
static bool count_oom_kills() {
	struct error ignored;
	[[gnu::cleanup(fd_close)]] int base = cgroupfs_open_base(&ignored);
	int64_t before = known_oom_kills;
	known_oom_kills = base >= 0 ? cgroupfs_oom_kills(base) : 0;
	return before >= 0 && known_oom_kills > before;
}

/* A wrapper leaves that to Docker or systemd, which name the kill themselves. */
static void begin_counting(const struct run *run) {
	if (known_oom_kills < 0 && run->instance->config->argv == nullptr) {
		count_oom_kills();
	}
}

static int set_limit(int base, const struct run *run, const char *controller, uint64_t value,
                     struct error *error) {
	int result = cgroupfs_enable(base, controller, error);
	if (result < 0) {
		return result;
	}
	struct cgroup_name name = name_of(run);
	if (mkdirat(base, name.text, 0755) < 0 && errno != EEXIST) {
		return error_system(error, errno, "cannot make a cgroup");
	}
	char file[sizeof(name.text) + 16], text[24];
	snprintf(file, sizeof(file), "%s/%s.max", name.text, controller);
	snprintf(text, sizeof(text), "%" PRIu64, value);
	result = cgroupfs_write(base, file, text);
	return result < 0 ? error_system(error, -result, "cannot set %s.max", controller) : 0;
}

/* Returns its cgroup.procs. */
static int set_limits(const struct run *run, struct error *error) {
	const struct service_shared *shared = run->instance->config->shared;
	const struct {
		const char *key, *controller;
		uint64_t value;
	} limits[] = {
		{"memory_max", "memory", shared->memory_max},
		{"cpu_max", "cpu", shared->cpu_max_percent * QUOTA_US_PER_PERCENT},
		{"tasks_max", "pids", shared->tasks_max},
	};
	[[gnu::cleanup(fd_close)]] int base = cgroupfs_open_base(error);
	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		if (limits[i].value == 0) {
			continue;
		}
		int result = base < 0 ? base
		                      : set_limit(base, run, limits[i].controller, limits[i].value,
		                                  error);
		if (result < 0) {
			return error_wrap(error, -result, "cannot have its %s", limits[i].key);
		}
	}
	[[gnu::cleanup(fd_close)]] int own = open_own(base, run);
	int procs = own < 0 ? -1 : openat(own, "cgroup.procs", O_WRONLY | O_CLOEXEC);
	return procs >= 0 ? procs : error_system(error, errno, "cannot open its cgroup");
}

int cgroup_open(struct run *run, int *procs_fd, struct error *error) {
	begin_counting(run);
	if (!has_limits(run)) {
		return 0;
	}
	int procs = set_limits(run, error);
	if (procs < 0) {
		return procs;
	}
	*procs_fd = procs;
	return 0;
}

void cgroup_adopt(struct run *run) {
	struct error error;
	[[gnu::cleanup(fd_close)]] int procs = -1;
	if (cgroup_open(run, &procs, &error) < 0) {
		log_about(run, "%s", error.text);
	}
}

void cgroup_remove(struct run *run) {
	struct error ignored;
	[[gnu::cleanup(fd_close)]] int base = has_limits(run) ? cgroupfs_open_base(&ignored) : -1;
	if (base >= 0) {
		unlinkat(base, name_of(run).text, AT_REMOVEDIR);
	}
}

static bool killed_within_limit(const struct run *run) {
	struct error ignored;
	[[gnu::cleanup(fd_close)]] int base = cgroupfs_open_base(&ignored);
	[[gnu::cleanup(fd_close)]] int own = open_own(base, run);
	return own >= 0 && cgroupfs_oom_kills(own) > 0;
}

void cgroup_note_exit(struct run *run, int wait_status) {
	/* A shell whose command was killed passes that on as a code. */
	bool killed = (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL) ||
	              (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == 128 + SIGKILL);
	if (!killed || run->instance->record->phase == PHASE_KILL) {
		return;
	}
	bool anywhere = known_oom_kills >= 0 && count_oom_kills();
	if (run->instance->config->shared->memory_max > 0 ? killed_within_limit(run) : anywhere) {
		core_out_of_memory(run->instance);
	}
}
