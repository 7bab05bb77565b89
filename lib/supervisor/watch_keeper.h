/* Keeps one keeper running for as long as the supervisor does. */
#ifndef SUPERVISOR_WATCH_KEEPER_H
#define SUPERVISOR_WATCH_KEEPER_H

#include <sys/types.h>

struct supervisor;

/* Starts ours in place of the last supervisor's. If none can be started, it keeps trying. */
void keeping_begin(struct supervisor *supervisor);
/* The same in place of our own, which does not see tables that have moved. */
void keeping_renew(struct supervisor *supervisor);
/* Kills the keeper, and returns it for keeping_await, or 0. Its exit takes a while. */
pid_t keeping_end(struct supervisor *supervisor);
void keeping_await(pid_t killed);

#endif
