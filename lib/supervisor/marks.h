/*
 * Tells which run a process belongs to, by what it has inherited. The marker is enough unless su or
 * the like has reset it; then there are the timer slack, a variable, the output and the session.
 */
#ifndef SUPERVISOR_MARKS_H
#define SUPERVISOR_MARKS_H

#include "os/process.h"

struct program;
struct run;
struct supervisor;

uint64_t marker_for(uint32_t instance_id);
/* nullptr if the marker is not that of a live run. */
struct run *run_with_marker(const struct supervisor *supervisor, uint64_t marker);
/* Whether a supervisor has given it, other than the one that we may be running under. */
bool marker_is_set(uint64_t marker);

/* Gives one of a run's processes its marks. */
void marks_apply(struct program *program);
/* Whether su can leave an orphan of this run with no mark that we may read. */
bool marks_may_fail(const struct run *run);
/*
 * nullptr if it is no run's. An unmarked process goes by its ancestors too, back to those born at
 * the tick `since`.
 */
struct run *run_of_process(const struct supervisor *supervisor, pid_t pid, uint32_t since);

#endif
