/*
 * The processes of a run that nothing watches: orphans, and descendants. They are looked for when
 * they are needed, among our orphans or, where those go elsewhere, among all processes.
 */
#ifndef SUPERVISOR_MEMBERS_H
#define SUPERVISOR_MEMBERS_H

#include "base/buf.h"
#include "os/process.h"

struct run;
struct supervisor;

struct member {
	struct process_id id;
	pid_t parent;
	bool signalled;
};

/* A process gets its pid a moment before it can be seen, so this many are tried again. */
constexpr pid_t RECENT_PIDS = 16;

/* How far the search has got. Zeroed, it starts over. */
struct member_search {
	usec_t scanned_us; /* when every process up to `last_pid` had been seen */
	usec_t crowded_us; /* when our orphans last made a long list */
	pid_t last_pid;
	pid_t recent[RECENT_PIDS]; /* those of them that were seen */
	uint32_t oldest_born;
	unsigned listed_turn; /* the loop's turn in which run_list_processes last searched, plus one
	                       */
	bool listed_everywhere;
};

/* Adds what is new to every run's members. `everywhere`: some orphans do not come to us. */
[[nodiscard]] int members_search(struct supervisor *supervisor, bool everywhere);
/* Drops those that have gone. It goes before a search, which then finds what they have left. */
void members_prune(struct run *run);
/* Adds the descendants of `family` to it, and to the run's members. */
void members_add_descendants(struct run *run, struct buf *family);
size_t members_count(const struct run *run);
struct member *members_at(const struct run *run, size_t index);
/* nullptr if it is not one. */
struct member *members_find(const struct run *run, pid_t pid);
/* Whether it is a member, or one of the processes that the run watches. */
bool run_has_process(struct run *run, pid_t pid);
void members_free(struct run *run);

/* Adds the pids of the service itself, each once: not its hook, its probe or its relay. */
void run_list_processes(struct run *run, struct buf *pids);

#endif
