/*
 * Starts programs without waiting for their exec. Each child answers through a pipe that its exec
 * closes. Where it can, it shares our memory and descriptors until then, so that a spawn costs the
 * same however many services there are.
 */
#ifndef OS_SPAWN_H
#define OS_SPAWN_H

#include "config/service.h"
#include "os/account.h"
#include "os/process.h"

constexpr int SPAWN_FD_MAX = 64;
/* An exec takes a fraction of this, and spawn_collect waits no longer. */
constexpr usec_t SPAWN_WAIT_US = USEC_PER_MS;
/* An entry of envp that the child overwrites with its own pid. */
#define SPAWN_LISTEN_PID "LISTEN_PID=0000000000"

struct spawn_failure {
	enum result exit_code;
	struct error error;
};

struct spawn_spec {
	char *const *argv, *const *envp;
	const char *program;     /* nullptr: argv[0] */
	const char *search_path; /* nullptr: the usual folders */

	/* The child's descriptors, by number; -1 sets none. */
	int fds[SPAWN_FD_MAX];
	int fd_count;
	uint64_t lent; /* one bit for each index: these are closed for the caller */
	int cgroup_fd; /* the cgroup.procs of a cgroup to enter, which is lent too; or 0 */

	const struct account *account;
	const char *directory; /* nullptr: ours */
	/* For its limits, umask, priorities and privileges; or nullptr. */
	const struct service_config *settings;
	uint64_t marker;           /* 0: ours */
	uint32_t timer_slack_ns;   /* 0: ours */
	uint64_t blocked, ignored; /* bit N-1 for signal N */
	/*
	 * It stays in our session, with a process group of its own, and keeps the descriptors that
	 * we were started with. Otherwise it gets a session, and no descriptors but `fds`.
	 */
	bool transparent;
	bool take_terminal; /* it becomes the foreground of stdin's terminal */

	/* Optional. Filled in as the child comes to exist, even if we are killed at that instant.
	 */
	struct process_id *id;
	/* The program runs, or `failure` says why not; the child's exit is reported after this. */
	void (*done)(void *data, const struct spawn_failure *failure);
	void *data;
};

/* Raises our own limit on open files. Children get the one that we were given. */
void spawn_raise_file_limit(void);
void spawn_restore_file_limit(void);

/* Returns the pid. The spec is copied. Lent descriptors are closed on failure too. */
[[nodiscard]] int spawn_start(const struct spawn_spec *spec, struct error *error);
/* Makes this process the program, with its session and descriptors. Returns only on failure. */
void spawn_replace(const struct spawn_spec *spec, struct spawn_failure *failure);
/* Gives the child `fd` under that number, and lends it. */
void spawn_spec_lend(struct spawn_spec *spec, int number, int fd);
/* The highest number that is safe to give it, under our limit on open files. */
int spawn_highest_number(void);
void spawn_spec_close(const struct spawn_spec *spec);
/* `done` will not be called with this `data`. */
void spawn_disown(void *data);

/* Whether few enough are under way. One that is stuck before its exec does not count for long. */
bool spawn_has_room(void);
/*
 * Calls `done` for those that have got there, and returns whether any had. With `wait`, it first
 * gives them a moment.
 */
bool spawn_collect(bool wait);
/* Calls `done` for a child that has been reaped, if that is still to do. */
void spawn_reaped(pid_t pid);
/* When spawn_collect is due: 0 for now, USEC_NEVER if nothing is under way. */
usec_t spawn_next_look(void);
/* A change of credentials has made us undumpable. Undoes that once no child shares our memory. */
void spawn_restore_dumpable(void);

#endif
