#include "supervisor/sweep.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/host.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"
#include "os/tree.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

constexpr usec_t PAUSE_FIRST_US = USEC_PER_MS;
constexpr usec_t PAUSE_LONGEST_US = 100 * USEC_PER_MS;
constexpr usec_t STRAY_GRACE_US = USEC_PER_SEC;

#define run_of(link) CONTAINER_OF(link, struct run, sweep_link)

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	CONTAINER_OF(timer, struct supervisor, sweep.retry)->sweep.due = true;
}

void sweep_init(struct supervisor *supervisor) {
	list_init(&supervisor->sweep.runs);
	ev_init(&supervisor->sweep.retry, on_retry);
}

void sweep_forget(struct run *run) {
	list_remove(&run->sweep_link);
	if (run->signalled != nullptr) {
		buf_finish(run->signalled);
		free(run->signalled);
		run->signalled = nullptr;
	}
}

void host_sweep(struct instance *instance, int signal) {
	struct run *run = instance->host;
	if (run == nullptr || run->record->processes[ROLE_FIRST].pid == 0) {
		core_gone(instance);
		return;
	}
	struct supervisor *supervisor = supervisor_of(instance);
	sweep_forget(run);
	run->sweep_signal = (uint8_t)signal;
	run->sweep_begun = false;
	list_append(&supervisor->sweep.runs, &run->sweep_link);
	supervisor->sweep.due = true;
	supervisor->sweep.pause_us = PAUSE_FIRST_US;
}

/* SIGTERM goes to each process once. */
static bool first_time(struct run *run, pid_t pid) {
	if (run->sweep_signal == SIGKILL) {
		return true;
	}
	if (run->signalled == nullptr &&
	    (run->signalled = calloc(1, sizeof(struct buf))) == nullptr) {
		return !run->sweep_begun;
	}
	if (pids_contain(run->signalled, pid)) {
		return false;
	}
	pids_add(run->signalled, pid);
	return !run->signalled->failed || !run->sweep_begun;
}

/* SIGCONT goes first: after SIGTERM it could upset a tracer that the process's exit has started. */
static void deliver(const struct run *run, pid_t pid, int pidfd) {
	if (run->sweep_signal != SIGKILL) {
		process_signal(pid, pidfd, SIGCONT, 0);
	}
	process_signal(pid, pidfd, run->sweep_signal, run_grace_left_ms(run));
}

/* It is not our child, so its pid may have passed to a stranger since it was listed. */
static void deliver_checked(struct run *run, pid_t pid, const struct buf *family) {
	[[gnu::cleanup(fd_close)]] int pidfd = process_pin(pid);
	struct process_facts facts;
	bool ours = process_marker(pid) == run->record->marker ||
	            (process_read(pid, &facts) == 0 && pids_contain(family, facts.parent));
	if (ours && first_time(run, pid)) {
		deliver(run, pid, pidfd);
	}
}

/* `child` is the root's watch, if it has one. `certain`: the root is our own child. */
static void signal_family(struct run *run, pid_t root, const struct child *child, bool certain) {
	run->found = true;
	if (run->signalled != nullptr && pids_contain(run->signalled, root)) {
		return;
	}
	/* Listed first: once the root has gone, its children are no longer found under it. */
	[[gnu::cleanup(buf_finish)]] struct buf family = {0};
	pids_add(&family, root);
	tree_add_descendants(&family, 0);
	if (child != nullptr && first_time(run, root)) {
		if (run->sweep_signal != SIGKILL) {
			child_signal(child, SIGCONT, 0);
		}
		child_signal(child, run->sweep_signal, run_grace_left_ms(run));
	} else if (child == nullptr && certain && first_time(run, root)) {
		deliver(run, root, -1);
	} else if (child == nullptr && !certain) {
		deliver_checked(run, root, &family);
	}
	for (size_t i = 1; i < pids_count(&family); i++) {
		deliver_checked(run, pids_at(&family, i), &family);
	}
}

static struct run *sweeping_with_marker(const struct supervisor *supervisor, pid_t pid) {
	struct run *run = run_with_marker(supervisor, process_marker(pid));
	return run != nullptr && list_linked(&run->sweep_link) ? run : nullptr;
}

/* For an orphan of ours whose marker was reset: a session or a group that it has not left. */
static struct run *sweeping_with_session(const struct supervisor *supervisor, pid_t pid) {
	pid_t leader = supervisor->wrapper ? getpgid(pid) : getsid(pid);
	list_for_each (link, &supervisor->sweep.runs) {
		const struct process_id *processes = run_of(link)->record->processes;
		for (enum role role = 0; leader > 0 && role < ROLE_COUNT; role++) {
			if (processes[role].pid == leader) {
				return run_of(link);
			}
		}
	}
	return nullptr;
}

static int look_at_orphans(struct supervisor *supervisor) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {0};
	int result = tree_orphans(&pids);
	for (size_t i = 0; i < pids_count(&pids); i++) {
		pid_t pid = pids_at(&pids, i);
		if (child_watched(pid)) {
			continue;
		}
		struct run *run = run_with_marker(supervisor, process_marker(pid));
		run = run != nullptr ? run : sweeping_with_session(supervisor, pid);
		if (run != nullptr && list_linked(&run->sweep_link)) {
			signal_family(run, pid, nullptr, true);
		}
	}
	return result;
}

static int look_at_everyone(struct supervisor *supervisor) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {0};
	int result = tree_everyone(&pids);
	for (size_t i = 0; i < pids_count(&pids); i++) {
		pid_t pid = pids_at(&pids, i);
		struct run *run =
			child_watched(pid) ? nullptr : sweeping_with_marker(supervisor, pid);
		if (run == nullptr || !run->adopted) {
			continue;
		}
		struct process_facts facts = {0};
		int known = process_read(pid, &facts);
		if (known == -ESRCH || facts.zombie) {
			continue;
		}
		run->found = true;
		/* One whose parent is the run's too is reached from there. */
		if (known < 0 || process_marker(facts.parent) != run->record->marker) {
			signal_family(run, pid, nullptr, false);
		}
	}
	return result;
}

static void look_at_members(struct run *run) {
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const struct child *child = run_child(run, role);
		if (child != nullptr && child->pid != 0) {
			signal_family(run, child->pid, child, false);
		}
	}
	/* Without /proc, the process group is all that there is to go by. */
	if (!proc_usable()) {
		int signal =
			run->sweep_begun && run->sweep_signal != SIGKILL ? 0 : run->sweep_signal;
		run->found |= kill(-run->record->processes[ROLE_FIRST].pid, signal) == 0;
	}
}

/* Signals what it finds, and notes whose it is. Returns false if it could not see everything. */
static bool look(struct supervisor *supervisor) {
	bool adopted = false;
	list_for_each (link, &supervisor->sweep.runs) {
		run_of(link)->found = false;
		adopted |= run_of(link)->adopted;
	}
	/* A wrapper's usual end, for which the first look into /proc would be a large cost. */
	if (supervisor->wrapper && !adopted && !children_exist()) {
		return true;
	}
	list_for_each (link, &supervisor->sweep.runs) {
		look_at_members(run_of(link));
	}
	return !proc_usable() || (look_at_orphans(supervisor) == 0 &&
	                          (!adopted || look_at_everyone(supervisor) == 0));
}

bool sweep_turn(struct supervisor *supervisor) {
	bool due = supervisor->sweep.due && !list_empty(&supervisor->sweep.runs);
	supervisor->sweep.due = false;
	if (!due) {
		return false;
	}
	bool blind = !look(supervisor);
	/* The exit of a process that is neither watched nor our child wakes no one. */
	bool must_poll = blind;
	list_for_each_safe (link, &supervisor->sweep.runs) {
		struct run *run = run_of(link);
		run->sweep_begun = true;
		if (run->found || blind) {
			must_poll |= run->adopted;
			core_lingering(run->instance);
		} else {
			sweep_forget(run);
			core_gone(run->instance);
		}
	}
	if (must_poll) {
		timer_set(supervisor->loop, &supervisor->sweep.retry, supervisor->sweep.pause_us);
		supervisor->sweep.pause_us =
			usec_min(supervisor->sweep.pause_us * 2, PAUSE_LONGEST_US);
	}
	return true;
}

/* A child that we were started with, such as a shell's `tee`, has our own marker and is left alone.
 */
static size_t signal_strays(const struct supervisor *supervisor, int signal) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {0};
	size_t count = 0;
	children_reap(-1);
	if (children_exist()) {
		tree_orphans(&pids);
	}
	for (size_t i = 0; i < pids_count(&pids); i++) {
		pid_t pid = pids_at(&pids, i);
		if (supervisor->init ||
		    (process_marker(pid) != process_marker(getpid()) && !child_watched(pid))) {
			count += kill(pid, signal) == 0;
		}
	}
	return count;
}

void sweep_strays(struct supervisor *supervisor) {
	usec_t kill_at = clock_now() + STRAY_GRACE_US;
	for (int signal = SIGTERM; signal_strays(supervisor, signal) > 0;) {
		struct signalfd_siginfo ignored[8];
		poll(&(struct pollfd){supervisor->signals.io.fd, POLLIN, 0}, 1, 10);
		(void)!read(supervisor->signals.io.fd, ignored, sizeof(ignored));
		if (clock_now() > kill_at + STRAY_GRACE_US) {
			break;
		}
		signal = clock_now() > kill_at ? SIGKILL : 0;
	}
}
