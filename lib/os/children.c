#include "os/children.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "os/fd.h"
#include "os/loop.h"
#include "os/spawn.h"

constexpr int BUCKET_COUNT = 256;
/* Only where no pidfd can be had or spared. After a signal the pauses start short, and double. */
constexpr double POLL_FIRST_S = 0.001;
constexpr double POLL_LONGEST_S = 0.25;
constexpr rlim_t SPARE_FDS_MAX = 128;

struct non_child {
	struct child *child;
	struct ev_loop *loop;
	struct process_id id;
	int pidfd;
	union {
		ev_io io;
		ev_timer poll;
	};
};

static struct child *buckets[BUCKET_COUNT];
/* The last children to be signalled. */
static struct {
	pid_t pids[UINT8_MAX + 1];
	uint8_t first, end;
} signalled;

static struct child **link_to(pid_t pid) {
	struct child **link = &buckets[(unsigned)pid % BUCKET_COUNT];
	while (*link != nullptr && (*link)->pid != pid) {
		link = &(*link)->next;
	}
	return link;
}

bool child_watched(pid_t pid) {
	return *link_to(pid) != nullptr;
}

void child_watch(struct child *child, pid_t pid) {
	struct child **bucket = &buckets[(unsigned)pid % BUCKET_COUNT];
	child->pid = pid;
	child->next = *bucket;
	*bucket = child;
}

void child_forget(struct child *child) {
	if (child->pid == 0) {
		return;
	}
	struct child **link = &buckets[(unsigned)child->pid % BUCKET_COUNT];
	while (*link != child) {
		link = &(*link)->next;
	}
	*link = child->next;
	child->pid = 0;
	struct non_child *non_child = child->non_child;
	child->non_child = nullptr;
	if (non_child != nullptr && non_child->pidfd >= 0) {
		ev_io_stop(non_child->loop, &non_child->io);
		close(non_child->pidfd);
	} else if (non_child != nullptr) {
		ev_timer_stop(non_child->loop, &non_child->poll);
	}
	free(non_child);
}

static void deliver(struct child *child, int wait_status) {
	child_forget(child);
	child->exited(child, wait_status);
}

size_t children_reap(pid_t pid) {
	size_t count = 0;
	int status = 0;
	for (pid_t found; (found = waitpid(pid, &status, WNOHANG | __WALL)) > 0;) {
		count++;
		/* Why a program could not start must be known before its exit is. */
		spawn_reaped(found);
		struct child *child = *link_to(found);
		if (child != nullptr) {
			deliver(child, status);
		}
		if (pid > 0) {
			break;
		}
	}
	return count;
}

static void note_signalled(pid_t pid) {
	if (signalled.first == signalled.end ||
	    signalled.pids[(uint8_t)(signalled.end - 1)] != pid) {
		signalled.pids[signalled.end++] = pid;
		signalled.first += signalled.first == signalled.end;
	}
}

void children_reap_signalled(void) {
	for (; signalled.first != signalled.end; signalled.first++) {
		pid_t pid = signalled.pids[signalled.first];
		if (child_watched(pid) && children_reap(pid) == 0) {
			return;
		}
	}
}

bool children_exist(void) {
	siginfo_t info;
	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 ||
	       errno != ECHILD;
}

static void non_child_exited(struct non_child *non_child) {
	/* It becomes our child if its parent goes first. */
	if (children_reap(non_child->id.pid) == 0) {
		deliver(non_child->child,
		        non_child->pidfd >= 0
		                ? process_exit_status(non_child->pidfd, non_child->id.pid)
		                : WAIT_STATUS_UNKNOWN);
	}
}

static void on_pidfd(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	if ((events & EV_ERROR) == 0 || process_has_exited(io->fd)) {
		non_child_exited(CONTAINER_OF(io, struct non_child, io));
	}
}

static void on_poll(struct ev_loop *loop, ev_timer *timer, int events) {
	struct non_child *non_child = CONTAINER_OF(timer, struct non_child, poll);
	struct process_facts facts = {0};
	if (timer->repeat < POLL_LONGEST_S) {
		timer->repeat =
			timer->repeat * 2 < POLL_LONGEST_S ? timer->repeat * 2 : POLL_LONGEST_S;
	}
	if (process_look_up(&non_child->id, &facts) == -ESRCH || facts.zombie) {
		non_child_exited(non_child);
	}
}

/* A new descriptor gets the lowest free number, so a high one says that few are left. */
static bool near_limit(int fd) {
	struct rlimit limit = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	rlim_t spare = limit.rlim_cur / 4 < SPARE_FDS_MAX ? limit.rlim_cur / 4 : SPARE_FDS_MAX;
	return fd >= 0 && (rlim_t)fd >= limit.rlim_cur - spare;
}

int child_adopt(struct child *child, struct ev_loop *loop, const struct process_id *id) {
	struct process_facts facts = {0};
	[[gnu::cleanup(fd_close)]] int pidfd = process_open(id, &facts);
	if (pidfd == -ESRCH) {
		return -ESRCH;
	}
	/* The low numbers are kept free for spawning, and for reading /proc. */
	if (pidfd >= 0 && pidfd < SPAWN_FD_MAX && facts.parent != getpid()) {
		int high = fcntl(pidfd, F_DUPFD_CLOEXEC, SPAWN_FD_MAX);
		close(pidfd);
		pidfd = high;
	}
	if (near_limit(pidfd)) {
		fd_close(&pidfd);
	}
	if (facts.parent != getpid()) {
		struct non_child *non_child = malloc(sizeof(*non_child));
		if (non_child == nullptr) {
			return -ENOMEM;
		}
		*non_child = (struct non_child){child, loop, *id, .pidfd = fd_take(&pidfd)};
		if (non_child->pidfd >= 0) {
			ev_io_init(&non_child->io, on_pidfd, non_child->pidfd, EV_READ);
			ev_io_start(loop, &non_child->io);
		} else {
			ev_timer_init(&non_child->poll, on_poll, 0, POLL_LONGEST_S);
			ev_timer_start(loop, &non_child->poll);
		}
		child->non_child = non_child;
	}
	child_watch(child, id->pid);
	return 0;
}

int child_signal(const struct child *child, int signal, int value) {
	struct non_child *non_child = child->non_child;
	struct process_facts facts;
	/* Our own child keeps its pid until we reap it. */
	if (non_child == nullptr) {
		if (child->pid <= 0) {
			return -ESRCH;
		}
		note_signalled(child->pid);
		return process_signal(child->pid, -1, signal, value);
	}
	if (non_child->pidfd < 0) {
		non_child->poll.repeat = POLL_FIRST_S;
		ev_timer_again(non_child->loop, &non_child->poll);
		if (!process_find(&non_child->id, &facts)) {
			return -ESRCH;
		}
	}
	return process_signal(child->pid, non_child->pidfd, signal, value);
}
