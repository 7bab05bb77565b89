/* libev, made fit for a process that must not abort. */
#ifndef OS_LOOP_H
#define OS_LOOP_H

#include <ev.h>

#include "base/util.h"

/* The process's one loop, with libev's flags for signals. nullptr on failure. */
struct ev_loop *loop_create(unsigned flags);
/* Ends the wake-up that an idle loop has every minute. */
void loop_silence(struct ev_loop *loop);

/* (Re)starts a one-shot timer, counting from now rather than from the start of the loop's turn. */
void timer_set(struct ev_loop *loop, ev_timer *timer, usec_t after_us);

/*
 * libev stops a watcher that the kernel has no room for, and calls it with EV_ERROR. Each callback
 * passes its events here first, which starts it again, and must bear being called for nothing.
 */
void io_revive(struct ev_loop *loop, ev_io *io, int events);

#endif
