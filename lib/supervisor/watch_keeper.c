#include "supervisor/watch_keeper.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log/log.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/keeper.h"
#include "os/loop.h"
#include "supervisor/logging.h"
#include "supervisor/supervisor.h"

constexpr usec_t RETRY_US = USEC_PER_SEC;
/* How long clients may queue for a service that has neither a process nor a supervisor. */
constexpr usec_t QUEUE_KEPT_US = 30 * USEC_PER_SEC;

/* Runs in the keeper. Between an old instance and its successor, the service is not over. */
static int open_survivor(void *data) {
	static usec_t patient_until;
	const struct saved *saved = data;
	int survivor = saved_open_survivor(data);
	if (survivor != -ESRCH) {
		return survivor;
	}
	patient_until = patient_until != 0 ? patient_until : clock_now() + QUEUE_KEPT_US;
	for (size_t i = 0; i < saved->rows.row_count && clock_now() < patient_until; i++) {
		const struct saved_row *row = saved_row(saved, i);
		if (row->slot.instances[row->slot.current & 1].listen_state == LISTEN_STANDBY &&
		    row->listens) {
			return -EAGAIN;
		}
	}
	return -ESRCH;
}

static int appoint(struct supervisor *supervisor, struct error *error) {
	struct keeper_spec spec = {
		.token = &supervisor->saved.head->keeper_token,
		.state_folder = supervisor->saved.folder,
		.argv = supervisor->options.argv,
		.open_survivor = open_survivor,
		.data = &supervisor->saved,
	};
	fd_close(&supervisor->keeper_socket);
	pid_t pid = keeper_start(&spec, &supervisor->keeper_socket, error);
	if (pid > 0) {
		child_watch(&supervisor->keeper, pid);
	}
	return pid < 0 ? pid : 0;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	struct error already_reported;
	if (appoint(CONTAINER_OF(timer, struct supervisor, keeper_retry), &already_reported) < 0) {
		timer_set(loop, timer, RETRY_US);
	}
}

static void keeper_exited(struct child *child, int wait_status) {
	struct supervisor *supervisor = CONTAINER_OF(child, struct supervisor, keeper);
	struct error error;
	logger_note(supervisor->logger, "the keeper %s; starting another",
	            describe_wait_status(wait_status).text);
	if (appoint(supervisor, &error) < 0) {
		logger_note(supervisor->logger, "%s; trying again", error.text);
		timer_set(supervisor->loop, &supervisor->keeper_retry, RETRY_US);
	}
}

static void dismiss(pid_t keeper) {
	if (keeper > 0 && kill(keeper, SIGKILL) == 0) {
		TEMP_FAILURE_RETRY(waitpid(keeper, nullptr, 0));
	}
}

int keeping_begin(struct supervisor *supervisor, struct error *error) {
	/* PID 1's death ends everything, and a wrapped command has nothing for it to hold. */
	if (supervisor->saved.head == nullptr || supervisor->init || supervisor->wrapper) {
		return 0;
	}
	supervisor->keeper.exited = keeper_exited;
	ev_init(&supervisor->keeper_retry, on_retry);
	[[gnu::cleanup(fd_close)]] int predecessor = -1;
	int result =
		supervisor->saved.resumed && !supervisor->handover.happened
			? keeper_collect(supervisor->saved.head->keeper_token, &predecessor, error)
			: 0;
	if (result == 0) {
		result = appoint(supervisor, error);
	}
	if (result == 0) {
		dismiss(supervisor->handover.keeper);
	}
	return result;
}

void keeping_end(struct supervisor *supervisor) {
	pid_t keeper = supervisor->keeper.pid;
	ev_timer_stop(supervisor->loop, &supervisor->keeper_retry);
	child_forget(&supervisor->keeper);
	dismiss(keeper);
	fd_close(&supervisor->keeper_socket);
}
