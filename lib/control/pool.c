#include "control/pool.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"

constexpr int READ_SIZE = 4096;
constexpr int READS_PER_TURN = 16;
/* Of finished replies that their clients have yet to read. */
constexpr unsigned UNREAD_REPLIES_MAX = 32U << 20;
/* A client that has been silent for less than this may just not have had its turn on a CPU. */
constexpr usec_t SILENCE_MIN_US = USEC_PER_SEC;
constexpr usec_t PAUSE_US = 100 * USEC_PER_MS;

static struct peer *first_peer(const struct list *peers) {
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that destroy() unlists a peer.
	return list_empty(peers) ? nullptr : CONTAINER_OF(peers->next, struct peer, link);
}

static void keep_spares(struct pool *pool) {
	while (pool->spare_count < POOL_SPARE_COUNT) {
		int fd = eventfd(0, EFD_CLOEXEC);
		if (fd < 0) {
			return;
		}
		pool->spares[pool->spare_count++] = fd;
	}
}

static void unlist(struct peer *peer) {
	if (list_linked(&peer->link)) {
		list_remove(&peer->link);
		--*(peer->stage == PEER_BUSY ? &peer->pool->busy_count : &peer->pool->idle_count);
	}
}

/* Also makes it the last of its kind to be evicted. */
static void set_stage(struct peer *peer, enum peer_stage stage) {
	struct pool *pool = peer->pool;
	unlist(peer);
	peer->stage = stage;
	peer->since_us = clock_now();
	list_append(stage == PEER_BUSY ? &pool->busy : &pool->idle, &peer->link);
	++*(stage == PEER_BUSY ? &pool->busy_count : &pool->idle_count);
}

static ssize_t send_now(int fd, const char *bytes, size_t size) {
	return TEMP_FAILURE_RETRY(send(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT));
}

/* Returns false if the connection is of no more use. */
static bool flush(struct peer *peer) {
	int fd = peer->writer.fd;
	if (peer_unsent(peer) > 0) {
		ssize_t sent = send_now(fd, peer->out.data + peer->sent, peer_unsent(peer));
		if (sent < 0) {
			return errno == EAGAIN;
		}
		peer->sent += (size_t)sent;
		set_stage(peer, peer->stage);
	}
	/* Moving the rest only once half has gone keeps a long reply linear. */
	if (peer->sent >= peer_unsent(peer)) {
		buf_consume(&peer->out, peer->sent);
		peer->sent = 0;
	}
	if (peer->out.failed && peer->out.length == 0) {
		send_now(fd, peer->pool->kind->no_memory, strlen(peer->pool->kind->no_memory));
		return false;
	}
	return true;
}

static void destroy(struct peer *peer) {
	struct pool *pool = peer->pool;
	int fd = peer->reader.fd;
	if (pool->kind->closed != nullptr) {
		pool->kind->closed(peer);
	}
	ev_io_stop(pool->loop, &peer->reader);
	ev_io_stop(pool->loop, &peer->writer);
	/* A child that has yet to exec may hold a copy, and then close() alone does neither. */
	if (peer->ended && pool->hangups.fd >= 0) {
		epoll_ctl(pool->hangups.fd, EPOLL_CTL_DEL, fd, nullptr);
	}
	shutdown(fd, SHUT_RDWR);
	close(fd);
	unlist(peer);
	buf_finish(&peer->in);
	buf_finish(&peer->out);
	free(peer);
	keep_spares(pool);
}

void peer_close(struct peer *peer) {
	flush(peer);
	destroy(peer);
}

static void evict(struct peer *peer) {
	if (peer->pool->kind->evicted != nullptr) {
		peer->pool->kind->evicted(peer);
	}
	peer_close(peer);
}

static void limit_unread_replies(struct pool *pool, const struct peer *spared) {
	size_t total = 0;
	list_for_each (link, &pool->idle) {
		total += CONTAINER_OF(link, struct peer, link)->out.length;
	}
	list_for_each_safe (link, &pool->idle) {
		struct peer *peer = CONTAINER_OF(link, struct peer, link);
		if (total > UNREAD_REPLIES_MAX && peer != spared && peer->out.length > 0) {
			total -= peer->out.length;
			destroy(peer);
		}
	}
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	struct peer *peer = CONTAINER_OF(watcher, struct peer, writer);
	if (!flush(peer)) {
		destroy(peer);
		return;
	}
	if (peer_unsent(peer) > 0) {
		ev_io_start(loop, watcher);
		limit_unread_replies(peer->pool, peer);
		return;
	}
	ev_io_stop(loop, watcher);
	if (peer->stage == PEER_BUSY && peer->pool->kind->drained != nullptr) {
		peer->pool->kind->drained(peer);
	} else if (peer->stage == PEER_FINISHING && peer->linger && !peer->ended) {
		shutdown(watcher->fd, SHUT_WR);
		set_stage(peer, PEER_LINGERING);
	} else if (peer->stage == PEER_FINISHING) {
		destroy(peer);
	}
}

static void on_hangup(struct ev_loop *loop, ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	struct epoll_event event;
	if (epoll_wait(watcher->fd, &event, 1, 0) == 1) {
		destroy(event.data.ptr);
	}
}

/*
 * A client that has only closed its sending side still awaits the reply. libev cannot watch for a
 * hang-up alone, but epoll can. If that fails, the next write finds out.
 */
static void await_hangup(struct peer *peer) {
	struct pool *pool = peer->pool;
	if (pool->hangups.fd < 0) {
		int fd = epoll_create1(EPOLL_CLOEXEC);
		if (fd < 0) {
			return;
		}
		ev_io_set(&pool->hangups, fd, EV_READ);
		ev_io_start(pool->loop, &pool->hangups);
	}
	struct epoll_event event = {.data.ptr = peer};
	epoll_ctl(pool->hangups.fd, EPOLL_CTL_ADD, peer->reader.fd, &event);
}

static void end_input(struct peer *peer) {
	peer->ended = true;
	ev_io_stop(peer->pool->loop, &peer->reader);
	if (peer->stage == PEER_ASKING) {
		peer->pool->kind->received(peer, 0);
	}
	struct pollfd state = {.fd = peer->reader.fd};
	if (peer->stage == PEER_ASKING || peer->stage == PEER_LINGERING || poll(&state, 1, 0) > 0) {
		destroy(peer);
	} else if (peer->stage == PEER_BUSY) {
		await_hangup(peer);
	}
}

static void take_input(struct peer *peer, const char *bytes, size_t size) {
	set_stage(peer, PEER_ASKING);
	buf_add(&peer->in, bytes, size);
	if (peer->in.failed) {
		peer->out.failed = true;
		peer_finish(peer);
	} else {
		peer->pool->kind->received(peer, size);
	}
	if (peer->stage != PEER_ASKING) {
		buf_finish(&peer->in);
	}
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	struct peer *peer = CONTAINER_OF(watcher, struct peer, reader);
	for (int i = 0; i < READS_PER_TURN; i++) {
		char bytes[READ_SIZE];
		ssize_t got = recv(watcher->fd, bytes, sizeof(bytes), 0);
		if (got > 0 && peer->stage == PEER_ASKING) {
			take_input(peer, bytes, (size_t)got);
		} else if (got == 0) {
			end_input(peer);
		} else if (got < 0 && errno != EAGAIN && errno != EINTR) {
			destroy(peer);
		}
		if (got < READ_SIZE) {
			return;
		}
	}
}

/*
 * The longest idle client makes room. One whose reply is under way goes only when the idle ones are
 * few and new. Returns false if that one has been silent for less than `silence_us`.
 */
static bool make_room(struct pool *pool, usec_t silence_us) {
	usec_t now = clock_now();
	struct peer *peer = first_peer(&pool->idle);
	bool few = silence_us == 0 && pool->idle_count < pool->kind->peer_max / 16;
	if (peer == nullptr || (few && now - peer->since_us < SILENCE_MIN_US)) {
		peer = first_peer(&pool->busy);
	}
	if (peer == nullptr || now - peer->since_us < silence_us) {
		return false;
	}
	evict(peer);
	return true;
}

static int accept_now(struct pool *pool) {
	return accept4(pool->listener.fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static int accept_with_spare(struct pool *pool) {
	if (pool->spare_count == 0) {
		make_room(pool, pool->idle_count > 0 ? SILENCE_MIN_US / 10 : SILENCE_MIN_US);
	}
	if (pool->spare_count > 0) {
		close(pool->spares[--pool->spare_count]);
	}
	return accept_now(pool);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events) {
	ev_io_start(loop, &CONTAINER_OF(timer, struct pool, pause)->listener);
}

/* The listener stays readable while accept() fails, and watching it would spin. */
static void pause_accepting(struct pool *pool) {
	ev_io_stop(pool->loop, &pool->listener);
	timer_set(pool->loop, &pool->pause, PAUSE_US);
}

static void add_peer(struct pool *pool, int fd) {
	struct peer *peer = calloc(1, pool->kind->peer_size);
	if (peer == nullptr) {
		send_now(fd, pool->kind->no_memory, strlen(pool->kind->no_memory));
		close(fd);
		return;
	}
	if (pool->idle_count + pool->busy_count >= pool->kind->peer_max) {
		make_room(pool, 0);
	}
	peer->pool = pool;
	ev_io_init(&peer->reader, on_readable, fd, EV_READ);
	ev_io_init(&peer->writer, on_writable, fd, EV_WRITE);
	set_stage(peer, PEER_ASKING);
	ev_io_start(pool->loop, &peer->reader);
	/* The request is usually there already. */
	on_readable(pool->loop, &peer->reader, EV_READ);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	struct pool *pool = CONTAINER_OF(watcher, struct pool, listener);
	int fd = accept_now(pool);
	if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
		fd = accept_with_spare(pool);
	}
	if (fd < 0) {
		if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
			pause_accepting(pool);
		}
	} else if (pool->kind->admit == nullptr || pool->kind->admit(pool, fd)) {
		add_peer(pool, fd);
	} else {
		close(fd);
		keep_spares(pool);
	}
}

void pool_init(struct pool *pool, const struct pool_kind *kind, struct ev_loop *loop,
               int listener) {
	*pool = (struct pool){.kind = kind, .loop = loop};
	list_init(&pool->idle);
	list_init(&pool->busy);
	ev_io_init(&pool->listener, on_connection, listener, EV_READ);
	ev_io_init(&pool->hangups, on_hangup, -1, EV_READ);
	ev_timer_init(&pool->pause, on_pause_over, 0, 0);
	ev_io_start(loop, &pool->listener);
	keep_spares(pool);
}

void pool_finish(struct pool *pool) {
	ev_io_stop(pool->loop, &pool->listener);
	ev_timer_stop(pool->loop, &pool->pause);
	close(pool->listener.fd);
	while (!list_empty(&pool->busy)) {
		peer_close(first_peer(&pool->busy));
	}
	while (!list_empty(&pool->idle)) {
		peer_close(first_peer(&pool->idle));
	}
	ev_io_stop(pool->loop, &pool->hangups);
	fd_close(&pool->hangups.fd);
	while (pool->spare_count > 0) {
		close(pool->spares[--pool->spare_count]);
	}
}

void peer_hold(struct peer *peer) {
	set_stage(peer, PEER_BUSY);
}

void peer_send(struct peer *peer) {
	if (!ev_is_active(&peer->writer)) {
		ev_feed_event(peer->pool->loop, &peer->writer, EV_WRITE);
	}
}

void peer_send_later(struct peer *peer) {
	ev_io_start(peer->pool->loop, &peer->writer);
}

void peer_finish(struct peer *peer) {
	set_stage(peer, PEER_FINISHING);
	peer_send(peer);
}
