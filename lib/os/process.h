/* What the kernel says of one process, and how to be sure that a pid still means the same one. */
#ifndef OS_PROCESS_H
#define OS_PROCESS_H

#include <sys/types.h>

#include "state/handles.h"

struct process_facts {
	pid_t parent, session;
	uint32_t born; /* 0 where the system does not say */
	bool hidden;   /* from /proc: all that is known is `zombie`, and whether it is our child */
	bool zombie;
	bool dying;      /* SIGKILL is on its way, or it is in the middle of exiting */
	int wait_status; /* of a zombie; 0 too if we may not know */
};

constexpr int TICKS_PER_SEC = 100;
#define TICKS_OF(time) ((uint32_t)((time).tv_sec * TICKS_PER_SEC + (time).tv_nsec / 10000000))

/* A tick of 0 lets every process pass. */
static inline bool process_born_since(const struct process_facts *facts, uint32_t tick) {
	return tick == 0 || facts->born == 0 || (int32_t)(facts->born - tick) >= 0;
}

/* Whether /proc is mounted, and shows our own pid namespace. */
bool proc_usable(void);
uint32_t ticks_now(void);
/* The path that we were started by, links and all: a new release may be a switched link. */
char *process_own_path(void);

int process_read(pid_t pid, struct process_facts *facts);
int process_identify(struct process_id *id, pid_t pid);
/* 0 if that very process exists, -ESRCH if not, or another negative errno if there is no telling.
 */
int process_look_up(const struct process_id *id, struct process_facts *facts);
/* Whether that very process exists, if only as a zombie. */
bool process_find(const struct process_id *id, struct process_facts *facts);
/* A pidfd for that very process, or a negative errno: -ESRCH if it has been reaped. */
int process_open(const struct process_id *id, struct process_facts *facts);
/* A pidfd for whatever has this pid now, or a negative errno. */
int process_pin(pid_t pid);
bool process_has_exited(int pidfd);
/* The wait status of one that has exited and is not our child, or -1 if the kernel cannot say. */
int process_exit_status(int pidfd, pid_t pid);

/*
 * The soft RLIMIT_LOCKS, which the kernel ignores and children inherit through setsid, setuid and a
 * cleared environment. 0 if there is no such process.
 */
uint64_t process_marker(pid_t pid);

/* Sends through the pidfd if it is not negative. `value` arrives as si_value. Returns 0 or a
 * negative errno. */
int process_signal(pid_t pid, int pidfd, int signal, int value);

#endif
