#include "os/children.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "os/fd.h"
#include "os/loop.h"
#include "os/spawn.h"

constexpr int BUCKET_COUNT = 256;
/* Only where no pidfd can be had. */
constexpr double POLL_INTERVAL_S = 0.02;

struct stranger {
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
	struct stranger *stranger = child->stranger;
	child->stranger = nullptr;
	if (stranger != nullptr && stranger->pidfd >= 0) {
		ev_io_stop(stranger->loop, &stranger->io);
		close(stranger->pidfd);
	} else if (stranger != nullptr) {
		ev_timer_stop(stranger->loop, &stranger->poll);
	}
	free(stranger);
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
		spawn_collect(false);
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

bool children_exist(void) {
	siginfo_t info;
	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 ||
	       errno != ECHILD;
}

static void stranger_exited(struct stranger *stranger) {
	/* It becomes our child if its parent goes first. */
	if (children_reap(stranger->id.pid) == 0) {
		deliver(stranger->child,
		        stranger->pidfd >= 0
		                ? process_exit_status(stranger->pidfd, stranger->id.pid)
		                : WAIT_STATUS_UNKNOWN);
	}
}

static void on_pidfd(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	if ((events & EV_ERROR) == 0 || process_has_exited(io->fd)) {
		stranger_exited(CONTAINER_OF(io, struct stranger, io));
	}
}

static void on_poll(struct ev_loop *loop, ev_timer *timer, int events) {
	struct stranger *stranger = CONTAINER_OF(timer, struct stranger, poll);
	struct process_facts facts = {0};
	int fd = process_open(&stranger->id, &facts);
	if (fd == -ESRCH || facts.zombie) {
		stranger_exited(stranger);
	}
	fd_close(&fd);
}

int child_adopt(struct child *child, struct ev_loop *loop, const struct process_id *id) {
	struct process_facts facts = {0};
	[[gnu::cleanup(fd_close)]] int pidfd = process_open(id, &facts);
	if (pidfd == -ESRCH) {
		return -ESRCH;
	}
	if (facts.parent != getpid()) {
		struct stranger *stranger = malloc(sizeof(*stranger));
		if (stranger == nullptr) {
			return -ENOMEM;
		}
		*stranger = (struct stranger){child, loop, *id, .pidfd = fd_take(&pidfd)};
		if (stranger->pidfd >= 0) {
			ev_io_init(&stranger->io, on_pidfd, stranger->pidfd, EV_READ);
			ev_io_start(loop, &stranger->io);
		} else {
			ev_timer_init(&stranger->poll, on_poll, 0, POLL_INTERVAL_S);
			ev_timer_start(loop, &stranger->poll);
		}
		child->stranger = stranger;
	}
	child_watch(child, id->pid);
	return 0;
}

void child_signal(const struct child *child, int signal, int value) {
	const struct stranger *stranger = child->stranger;
	struct process_facts facts;
	/* Our own child keeps its pid until we reap it. */
	if (stranger == nullptr ? child->pid > 0
	                        : stranger->pidfd >= 0 || process_find(&stranger->id, &facts)) {
		process_signal(child->pid, stranger != nullptr ? stranger->pidfd : -1, signal,
		               value);
	}
}
