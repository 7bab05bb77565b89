/* Counts the connections that a draining instance still has. */
#ifndef NET_DRAIN_H
#define NET_DRAIN_H

#include "net/listeners.h"

struct drain;

/*
 * `waiting` have not been accepted yet, half-open ones included; `open` have. In doubt the counts
 * are too high. It is called from the loop, first in the turn after the start, and then when they
 * change. It must not stop a drain.
 */
typedef void drain_report(void *data, unsigned waiting, unsigned open);

/* nullptr if memory has run out. */
struct drain *drain_start(struct listeners *listeners, uint32_t instance_id, drain_report *report,
                          void *data);
/*
 * Tells it how many connections the instance's relay has, and whether that accepts on `all`
 * listeners or only on those with a private one. On a shared socket, nothing else tells whose a
 * connection is.
 */
void drain_ask_relay(struct drain *drain, const _Atomic uint32_t *connections, bool all);
void drain_stop(struct drain *drain);

#endif
