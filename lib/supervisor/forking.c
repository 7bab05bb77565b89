#include "supervisor/forking.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/release.h"
#include "core/view.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

constexpr usec_t PAUSE_FIRST_US = 2 * USEC_PER_MS;
constexpr usec_t PAUSE_LONGEST_US = 250 * USEC_PER_MS;
constexpr usec_t SUCCESSOR_WAIT_US = USEC_PER_SEC;

/* A file left by an earlier run, or written to mislead, names a process that is not this run's. */
static pid_t read_pid_file(struct run *run) {
	char text[24] = "";
	const struct service_config *config = run->instance->config;
	[[gnu::cleanup(buf_finish)]] struct buf scratch = {};
	const char *path = release_path(config, config->shared->pid_file, &scratch);
	[[gnu::cleanup(fd_close)]]
	int fd = path != nullptr ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
	long pid = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtol(text, nullptr, 10) : 0;
	struct process_facts facts;
	if (pid <= 1 || pid > INT32_MAX || process_read((pid_t)pid, &facts) < 0 || facts.zombie) {
		return 0;
	}
	/* su may have left it no mark; then it is an orphan of ours, born since, that no run
	 * claims. */
	const struct run *claimant = run_of_process(supervisor_of(run->instance), (pid_t)pid, 0);
	bool unclaimed = claimant == nullptr && facts.parent == getpid() &&
	                 process_born_since(&facts, run->record->processes[ROLE_FIRST].born_from);
	return unclaimed || claimant == run ? (pid_t)pid : 0;
}

/* The oldest of the run's unwatched processes; 0 if there is none; or a negative errno. */
static pid_t eldest(struct run *run) {
	members_prune(run);
	int result = members_search(supervisor_of(run->instance), run->adopted);
	const struct process_id *found = nullptr;
	for (size_t i = 0; i < members_count(run); i++) {
		const struct process_id *id = &members_at(run, i)->id;
		found = found == nullptr || id->born_from < found->born_from ? id : found;
	}
	return found != nullptr ? found->pid : result;
}

static void on_search(struct ev_loop *loop, ev_timer *timer, int events) {
	struct run *run = timer->data;
	if (run_main(run) == nullptr && run->instance->record->exit.kind == EXIT_KIND_NONE) {
		forking_search(run);
	}
}

void forking_search(struct run *run) {
	struct run_extras *extras = run->extras;
	bool named = run->instance->config->shared->pid_file != nullptr;
	pid_t pid = named ? read_pid_file(run) : 0;
	pid_t any = pid == 0 ? eldest(run) : pid;
	bool overdue = extras->forking.until_us != 0 && clock_now() >= extras->forking.until_us;
	if (any > 0 && (pid > 0 || !named) && run_name_main(run, any) == 0) {
		extras->forking.guessed_us = named ? 0 : clock_now();
	} else if ((any == 0 && run->instance->started) || overdue) {
		run_main_exited(run, extras->forking.wait_status);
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
	struct forking *forking = &run->extras->forking;
	bool clean = wait_status == 0 || wait_status == WAIT_STATUS_UNKNOWN;
	/* A server that upgrades its own binary forks a successor, which rewrites the file. */
	if (role == ROLE_NAMED && instance->config->shared->pid_file != nullptr) {
		forking->pause_us = 0;
		forking->wait_status = wait_status;
		forking->until_us = clock_now() + (clean ? SUCCESSOR_WAIT_US : 0);
		forking_search(run);
		return true;
	}
	/* A guess may have caught the middle one of a double fork. */
	bool passing = role == ROLE_FIRST || (forking->guessed_us != 0 &&
	                                      clock_now() - forking->guessed_us < STABLE_RUN_US);
	if (!passing || !clean) {
		return false;
	}
	forking_search(run);
	return true;
}
