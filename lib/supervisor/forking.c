#include "supervisor/forking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/view.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"
#include "os/tree.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

constexpr usec_t PAUSE_FIRST_US = 2 * USEC_PER_MS;
constexpr usec_t PAUSE_LONGEST_US = 250 * USEC_PER_MS;

/* A file left by an earlier run, or written to mislead, names a process that is not this run's. */
static pid_t read_pid_file(struct run *run) {
	char text[24] = "";
	[[gnu::cleanup(fd_close)]]
	int fd =
		open(run->instance->config->pid_file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	long pid = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtol(text, nullptr, 10) : 0;
	struct process_facts facts;
	if (pid <= 1 || pid > INT32_MAX || process_read((pid_t)pid, &facts) < 0 || facts.zombie) {
		return 0;
	}
	/* su may have reset its marker; then it is an orphan of ours, born since, that no one
	 * claims. */
	bool unclaimed =
		facts.parent == getpid() &&
		(int32_t)(facts.born - run->record->processes[ROLE_FIRST].born_from) >= 0 &&
		run_with_marker(supervisor_of(run->instance), process_marker((pid_t)pid)) ==
			nullptr;
	return unclaimed || run_owns(run, (pid_t)pid) ? (pid_t)pid : 0;
}

/* The oldest of the run's processes; 0 if there is none; or a negative errno. */
static pid_t eldest(const struct run *run) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {0};
	pid_t found = tree_everyone(&pids);
	uint32_t born = 0;
	for (size_t i = 0; found >= 0 && i < pids_count(&pids); i++) {
		pid_t pid = pids_at(&pids, i);
		struct process_facts facts;
		if (process_marker(pid) == run->record->marker && !child_watched(pid) &&
		    process_read(pid, &facts) == 0 && !facts.zombie &&
		    (found == 0 || facts.born < born)) {
			found = pid;
			born = facts.born;
		}
	}
	return found;
}

static void on_search(struct ev_loop *loop, ev_timer *timer, int events) {
	struct run *run = timer->data;
	if (run_main(run) == nullptr && run->instance->record->exit.kind == EXIT_KIND_NONE) {
		forking_search(run);
	}
}

void forking_search(struct run *run) {
	struct run_extras *extras = run->extras;
	bool named = run->instance->config->pid_file != nullptr;
	pid_t pid = named ? read_pid_file(run) : 0;
	pid_t any = pid == 0 ? eldest(run) : pid;
	if (any > 0 && (pid > 0 || !named) && run_name_main(run, any) == 0) {
		extras->forking.guessed_us = named ? 0 : clock_now();
	} else if (any == 0 && run->instance->started) {
		run_main_exited(run, 0);
	} else if (any == 0) {
		core_launch_failed(
			run->instance, RESULT_FAILED,
			"its command exited and left no process behind, as type = forking expects");
	} else {
		/* A daemon often writes its file after its parent has gone. */
		extras->forking.pause_us =
			usec_min(2 * extras->forking.pause_us + PAUSE_FIRST_US, PAUSE_LONGEST_US);
		ev_set_cb(&extras->forking.search, on_search);
		extras->forking.search.data = run;
		timer_set(supervisor_of(run->instance)->loop, &extras->forking.search,
		          extras->forking.pause_us);
	}
}

bool forking_exit_is_handover(struct run *run, enum role role, int wait_status) {
	const struct instance *instance = run->instance;
	if (instance->config->type != TYPE_FORKING || instance_step(instance) > 0 ||
	    instance->record->exit.kind != EXIT_KIND_NONE) {
		return false;
	}
	/* A guess may have caught the middle one of a double fork. */
	bool passing = role == ROLE_FIRST ||
	               (run->extras->forking.guessed_us != 0 &&
	                clock_now() - run->extras->forking.guessed_us < STABLE_RUN_US);
	if (!passing || (wait_status != 0 && wait_status != WAIT_STATUS_UNKNOWN)) {
		return false;
	}
	forking_search(run);
	return true;
}
