#include "os/loop.h"

#include <poll.h>
#include <stdlib.h>

/* Keeps a shortage that lasts from turning into a busy loop. */
static void nap(void) {
	poll(nullptr, 0, 5);
}

/* libev aborts if this fails. Its arrays grow seldom, and by little. */
static void *reallocate(void *memory, long size) {
	if (size == 0) {
		free(memory);
		return nullptr;
	}
	void *grown = nullptr;
	while ((grown = realloc(memory, (size_t)size)) == nullptr) {
		nap();
	}
	return grown;
}

static void on_system_error(const char *what) {
	nap();
}

static ev_async nudge;

static void on_nudge(struct ev_loop *loop, ev_async *async, int events) {
}

/* libev would sleep on the EV_ERROR that it has just queued for a watcher that was refused. */
static void before_sleep(struct ev_loop *loop) {
	if (ev_pending_count(loop) > 0) {
		ev_async_send(loop, &nudge);
	}
}

struct ev_loop *loop_create(unsigned flags) {
	ev_set_allocator(reallocate);
	ev_set_syserr_cb(on_system_error);
	struct ev_loop *loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV | flags);
	if (loop != nullptr) {
		ev_async_init(&nudge, on_nudge);
		ev_async_start(loop, &nudge);
		ev_unref(loop);
		ev_set_loop_release_cb(loop, before_sleep, nullptr);
	}
	return loop;
}

static void never_called(struct ev_loop *loop, ev_periodic *periodic, int events) {
}

/* It wakes to look for steps of the wall clock, until a periodic has made it ask to be told. */
void loop_silence(struct ev_loop *loop) {
	ev_periodic periodic;
	ev_periodic_init(&periodic, never_called, 0, 0, nullptr);
	ev_periodic_start(loop, &periodic);
	ev_periodic_stop(loop, &periodic);
}

void timer_set(struct ev_loop *loop, ev_timer *timer, usec_t after_us) {
	ev_timer_stop(loop, timer);
	ev_now_update(loop);
	ev_timer_set(timer, (double)after_us / USEC_PER_SEC, 0);
	ev_timer_start(loop, timer);
}

void io_revive(struct ev_loop *loop, ev_io *io, int events) {
	static unsigned napped_in;
	if ((events & EV_ERROR) == 0) {
		return;
	}
	if (napped_in != ev_iteration(loop)) {
		napped_in = ev_iteration(loop);
		nap();
	}
	ev_io_set(io, io->fd, io->events & (EV_READ | EV_WRITE));
	ev_io_start(loop, io);
}
