#include "supervisor/watch_keeper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/fd.h"
#include "os/keeper.h"
#include "os/loop.h"
#include "supervisor/logging.h"
#include "supervisor/supervisor.h"

constexpr usec_t FIRST_RETRY_US = 100 * USEC_PER_MS;
constexpr usec_t RETRY_US = USEC_PER_SEC;
/* How long clients may queue for a service that has neither a process nor a supervisor. */
constexpr usec_t QUEUE_KEPT_US = 30 * USEC_PER_SEC;

/* Runs in the keeper. Between an old instance and its successor, the service is not over. */
static int open_survivor(void *data) {
	static usec_t wait_until;
	const struct saved *saved = data;
	int survivor = saved_open_survivor(data);
	if (survivor != -ESRCH) {
		return survivor;
	}
	wait_until = wait_until != 0 ? wait_until : clock_now() + QUEUE_KEPT_US;
	for (size_t i = 0; i < saved->rows.row_count && clock_now() < wait_until; i++) {
		const struct saved_row *row = saved_row(saved, i);
		if (row->slot.instances[row->slot.current & 1].listen_state == LISTEN_STANDBY &&
		    row->listens) {
			return -EAGAIN;
		}
	}
	return -ESRCH;
}

static int start(struct supervisor *supervisor, struct error *error) {
	struct saved *saved = &supervisor->saved;
	struct keeper_spec spec = {
		.token = &saved->head->keeper_token,
		.not_kept = saved->head->handover_fds,
		.state_folder = saved->folder,
		.lock_socket = supervisor->repair.lock_socket.fd,
		.argv = supervisor->options.argv,
		.open_survivor = open_survivor,
		.data = saved,
	};
	fd_close(&supervisor->keeper_socket);
	pid_t pid = keeper_start(&spec, &supervisor->keeper_socket, error);
	if (pid > 0) {
		child_watch(&supervisor->keeper, pid);
	}
	return pid < 0 ? pid : 0;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	struct supervisor *supervisor = CONTAINER_OF(timer, struct supervisor, keeper_retry);
	struct error error;
	bool failing = start(supervisor, &error) < 0;
	if (failing && !supervisor->keeper_failing) {
		log_supervisor(supervisor, LOG_WARNING, "%s; trying again", error.text);
	}
	if (failing) {
		timer_set(loop, timer, RETRY_US);
	}
	supervisor->keeper_failing = failing;
}

static void keeper_exited(struct child *child, int wait_status) {
	struct supervisor *supervisor = CONTAINER_OF(child, struct supervisor, keeper);
	log_supervisor(supervisor, LOG_WARNING, "the keeper %s; starting another",
	               describe_wait_status(wait_status).text);
	on_retry(supervisor->loop, &supervisor->keeper_retry, 0);
}

static pid_t kill_keeper(pid_t keeper) {
	return keeper > 0 && kill(keeper, SIGKILL) == 0 ? keeper : 0;
}

void keeping_await(pid_t killed) {
	if (killed > 0) {
		TEMP_FAILURE_RETRY(waitpid(killed, nullptr, 0));
	}
}

/* The old one goes in any case: it has stale descriptors, and may be the last process allowed. */
static void replace(struct supervisor *supervisor, pid_t old) {
	struct error reported_by_the_retry;
	if (start(supervisor, &reported_by_the_retry) < 0) {
		supervisor->saved.head->keeper_token = 0;
		timer_set(supervisor->loop, &supervisor->keeper_retry, FIRST_RETRY_US);
	}
	keeper_release(&supervisor->saved.predecessor);
	keeping_await(kill_keeper(old));
}

void keeping_begin(struct supervisor *supervisor) {
	supervisor->keeper.exited = keeper_exited;
	ev_init(&supervisor->keeper_retry, on_retry);
	if (supervisor->saved.head != nullptr && supervisor->mode.keeper) {
		replace(supervisor, supervisor->handover.keeper);
		memset(supervisor->saved.head->handover_fds, 0,
		       sizeof(supervisor->saved.head->handover_fds));
	}
}

void keeping_renew(struct supervisor *supervisor) {
	pid_t keeper = supervisor->keeper.pid;
	if (keeper > 0) {
		child_forget(&supervisor->keeper);
		replace(supervisor, keeper);
	}
}

pid_t keeping_end(struct supervisor *supervisor) {
	pid_t keeper = supervisor->keeper.pid;
	ev_timer_stop(supervisor->loop, &supervisor->keeper_retry);
	child_forget(&supervisor->keeper);
	fd_close(&supervisor->keeper_socket);
	return kill_keeper(keeper);
}
