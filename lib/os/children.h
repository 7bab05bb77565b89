/* Learns of exits: by reaping for our own children, and through a pidfd for other processes. */
#ifndef OS_CHILDREN_H
#define OS_CHILDREN_H

#include <ev.h>

#include "os/process.h"

constexpr int WAIT_STATUS_UNKNOWN = -1;

/* Set `exited` in a zeroed one, then watch. It is no longer watched when that is called. */
struct child {
	void (*exited)(struct child *child, int wait_status);
	struct child *next;
	struct non_child *non_child; /* only if it is not our child */
	pid_t pid;                   /* 0 while nothing is watched */
};

void child_watch(struct child *child, pid_t pid);
/*
 * Watches a process that may not be our child. -ESRCH: it has gone, and `exited` is not called.
 * One that is a zombie is reported from the loop.
 */
int child_adopt(struct child *child, struct ev_loop *loop, const struct process_id *id);
void child_forget(struct child *child);
bool child_watched(pid_t pid);
/* Returns 0 or a negative errno. */
int child_signal(const struct child *child, int signal, int value);

/* Reaps that child, or every child with -1. Returns how many there were. */
size_t children_reap(pid_t pid);
/* Reaps those that child_signal has lately ended, at a cost that other children do not add to. */
void children_reap_signalled(void);
/* Whether the kernel knows of any, zombies included. */
bool children_exist(void);

#endif
