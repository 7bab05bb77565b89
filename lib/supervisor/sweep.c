#include "supervisor/sweep.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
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
	struct sweep *sweep = &supervisor->sweep;
	list_init(&sweep->runs);
	ev_init(&sweep->retry, on_retry);
	sweep->gets_orphans = supervisor->init || prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
	if (!supervisor->init && children_exist()) {
		tree_orphans(&sweep->inherited);
	}
}

void sweep_forget(struct run *run) {
	list_remove(&run->sweep_link);
	members_free(run);
}

void host_sweep(struct instance *instance, int signal) {
	struct run *run = instance->host;
	if (run == nullptr || run->record->processes[ROLE_FIRST].pid == 0) {
		core_gone(instance);
		return;
	}
	struct supervisor *supervisor = supervisor_of(instance);
	list_remove(&run->sweep_link);
	run->sweep_signal = (uint8_t)signal;
	run->sweep_begun = false;
	list_append(&supervisor->sweep.runs, &run->sweep_link);
	supervisor->sweep.due = true;
	supervisor->sweep.pause_us = PAUSE_FIRST_US;
}

static void signal_member(struct run *run, const struct member *member, int signal) {
	struct process_facts facts;
	pid_t pid = member->id.pid;
	[[gnu::cleanup(fd_close)]] int pidfd = process_open(&member->id, &facts);
	if (pidfd >= 0 || (pidfd != -ESRCH && (process_marker(pid) == run->record->marker ||
	                                       process_find(&member->id, &facts)))) {
		run_note_signal(run, pid,
		                process_signal(pid, pidfd, signal, run_grace_left_ms(run)));
	}
}

/* SIGCONT goes first: after SIGTERM it could upset a tracer that the process's exit has started. */
static void sweep_member(struct run *run, struct member *member) {
	if (run->sweep_signal != SIGKILL) {
		signal_member(run, member, SIGCONT);
	}
	signal_member(run, member, run->sweep_signal);
	member->signalled = true;
}

void host_signal_all(struct instance *instance, int signal) {
	struct run *run = instance->host;
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	if (run_main(run) != nullptr) {
		run_list_processes(run, &pids);
	}
	host_signal(instance, signal);
	for (size_t i = 0; i < pids_count(&pids); i++) {
		struct member *member = members_find(run, pids_at(&pids, i));
		if (member != nullptr) {
			signal_member(run, member, signal);
			member->signalled |= signal == SIGTERM;
		} else if (pids_at(&pids, i) == run->first.pid && run_main(run) != &run->first) {
			child_signal(&run->first, signal, run_grace_left_ms(run));
		}
	}
}

/* SIGTERM goes to each process once, and not to what one that has had it starts to clean up. */
static void sweep_run(struct run *run) {
	bool killing = run->sweep_signal == SIGKILL;
	bool watched_due = killing || !run->sweep_begun;
	[[gnu::cleanup(buf_finish)]] struct buf family = {};
	run->found = members_count(run) > 0;
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const struct child *child = run_child(run, role);
		run->found |= child != nullptr && child->pid != 0;
		if (child != nullptr && child->pid != 0 && watched_due) {
			pids_add(&family, child->pid);
		}
	}
	for (size_t i = 0; i < members_count(run); i++) {
		const struct member *member = members_at(run, i);
		if ((killing || !member->signalled) && !run_has_process(run, member->parent)) {
			pids_add(&family, member->id.pid);
		}
	}
	/* Listed first: once a process has gone, its children are no longer found under it. */
	members_add_descendants(run, &family);
	for (enum role role = 0; watched_due && role < ROLE_COUNT; role++) {
		const struct child *child = run_child(run, role);
		if (child != nullptr && child->pid != 0) {
			if (!killing) {
				child_signal(child, SIGCONT, 0);
			}
			run_note_signal(
				run, child->pid,
				child_signal(child, run->sweep_signal, run_grace_left_ms(run)));
		}
	}
	for (size_t i = 0; i < pids_count(&family); i++) {
		struct member *member = members_find(run, pids_at(&family, i));
		if (member != nullptr && (killing || !member->signalled)) {
			sweep_member(run, member);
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
		members_prune(run_of(link));
	}
	/* A wrapper's usual end, for which the first look into /proc would be a large cost. */
	if (!supervisor->mode.many_services && !adopted && !children_exist()) {
		return true;
	}
	bool complete = !proc_usable() || members_search(supervisor, adopted) == 0;
	list_for_each (link, &supervisor->sweep.runs) {
		sweep_run(run_of(link));
	}
	return complete;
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
			must_poll |= run->adopted || members_count(run) > 0;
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

/* Not a child that we were started with, such as a shell's `tee`, nor what that has left. */
static bool is_stray(const struct supervisor *supervisor, pid_t pid) {
	return supervisor->init ||
	       (!child_watched(pid) &&
	        (marker_is_set(process_marker(pid)) ||
	         (!pids_contain(&supervisor->sweep.inherited, pid) && getpgid(pid) != getpgrp())));
}

static size_t signal_strays(const struct supervisor *supervisor, int signal) {
	[[gnu::cleanup(buf_finish)]] struct buf children = {};
	[[gnu::cleanup(buf_finish)]] struct buf strays = {};
	size_t count = 0;
	children_reap(-1);
	if (children_exist()) {
		tree_children(getpid(), &children);
	}
	for (size_t i = 0; i < pids_count(&children); i++) {
		if (is_stray(supervisor, pids_at(&children, i))) {
			pids_add(&strays, pids_at(&children, i));
		}
	}
	tree_add_descendants(&strays, 0);
	for (size_t i = 0; i < pids_count(&strays); i++) {
		count += kill(pids_at(&strays, i), signal) == 0;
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
	buf_finish(&supervisor->sweep.inherited);
}
