/*
 * Steers, fences and shrinks a group. The attached program is right for the kernel's order after
 * every single step, because we may be killed after any of them and the services go on.
 */
#include "net/tcp.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>

#include "net/group.h"
#include "net/inet.h"
#include "os/fd.h"

constexpr int NO_SUCH_DEVICE = INT_MAX;

static bool tie_to_no_device(const struct listener *listener) {
	/* Without privileges it can be set only once. */
	return socket_get(listener_fd(listener), SOL_SOCKET, SO_BINDTOIFINDEX) == NO_SUCH_DEVICE ||
	       socket_set(listener_fd(listener), SOL_SOCKET, SO_BINDTOIFINDEX, NO_SUCH_DEVICE) == 0;
}

static void save_fence(const struct group *group, enum fence fence) {
	for (size_t i = 0; i < group->count; i++) {
		group->members[i]->row->fence = (uint8_t)fence;
	}
	atomic_signal_fence(memory_order_seq_cst);
}

/*
 * A connection that is steered to a fenced member while another is open would hang. So all go to
 * one member, which is fenced last.
 */
static bool fence(const struct group *group) {
	const struct listener *last = group->members[0];
	for (size_t i = 0; i < group->count; i++) {
		last = group->members[i]->row->listen_state == group->best ? group->members[i]
		                                                           : last;
	}
	bool fenced = group->count == 1 || group_steer(group, nullptr, last) == 0;
	save_fence(group, FENCE_BEGUN);
	for (size_t i = 0; i < group->count && fenced; i++) {
		fenced = group->members[i] == last || tie_to_no_device(group->members[i]);
	}
	fenced = fenced && tie_to_no_device(last);
	save_fence(group, fenced ? FENCE_DONE : FENCE_NONE);
	return fenced;
}

void tcp_finish_fence(struct listeners *listeners, struct site *site) {
	bool begun = false;
	bool all_tied = true;
	site_for_each(listener, site) {
		if (listener->row->fence == FENCE_BEGUN && listener_is_listening(listener)) {
			begun = true;
			all_tied = all_tied && socket_get(listener_fd(listener), SOL_SOCKET,
			                                  SO_BINDTOIFINDEX) == NO_SUCH_DEVICE;
		}
	}
	if (begun && !all_tied) {
		struct group group;
		group_load(&group, listeners, site);
		if (group.count > 0) {
			fence(&group);
		}
	}
	site_for_each(listener, site) {
		if (listener->row->fence == FENCE_BEGUN) {
			listener->row->fence = FENCE_DONE;
		}
	}
}

/* close() alone would do nothing while a child that has yet to call exec holds a copy. */
static void close_listener(struct listeners *listeners, struct listener *listener) {
	if (!listener_is_lost(listener)) {
		shutdown(listener_fd(listener), SHUT_RDWR);
	}
	registry_remove(listeners, listener);
}

static size_t count_best(const struct group *group) {
	size_t count = 0;
	for (size_t i = 0; i < group->count; i++) {
		count += group->members[i]->row->listen_state == group->best;
	}
	return count;
}

/*
 * The last member is about to move, and a program that names its old position would fall back on
 * hashing over all. Returns whether that has been made harmless.
 */
static bool prepare_to_leave(const struct group *group, const struct listener *leaving) {
	const struct listener *last = group->members[group->count - 1];
	size_t best_count = count_best(group);
	if (group->best == LISTEN_CLOSED || best_count == group->count - 1) {
		return true;
	}
	if (leaving != last && last->row->listen_state == group->best && best_count == 1) {
		return false;
	}
	return group_steer(group, last, nullptr) == 0;
}

/* Nobody will serve what reaches a parked listener, so its clients are told at once. */
static void reject_queue(struct listeners *listeners, struct listener *parked) {
	if (fcntl(listener_fd(parked), F_SETFL, O_NONBLOCK) < 0) {
		return;
	}
	for (;;) {
		[[gnu::cleanup(fd_close)]] int fd =
			accept4(listener_fd(parked), nullptr, nullptr, SOCK_CLOEXEC);
		if (fd < 0) {
			break;
		}
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		           sizeof(struct linger));
	}
	if (errno == EAGAIN) {
		registry_watch(listeners, parked, true);
	}
}

static void shrink(struct group *group, struct listeners *listeners, struct site *site) {
	size_t position = group->count;
	while (position-- > 0) {
		struct listener *member =
			position < group->count ? group->members[position] : nullptr;
		if (member != nullptr && member->row->listen_state == LISTEN_CLOSED &&
		    prepare_to_leave(group, member)) {
			close_listener(listeners, member);
			group_load(group, listeners, site);
		}
	}
}

int tcp_settle(struct listeners *listeners, struct site *site) {
	struct group group;
	group_load(&group, listeners, site);
	site->fence_failed = group.best == LISTEN_DRAINING && !fence(&group);
	if (group.best == LISTEN_DRAINING && !site->fence_failed) {
		group.count = 0;
	}
	shrink(&group, listeners, site);
	/* A lone member gets everything, whatever the program says. */
	int result = group.count > 1 ? group_steer(&group, nullptr, nullptr) : 0;
	site_for_each(listener, site) {
		const struct listener_row *row = listener->row;
		if (row->kind != LISTENER_TCP || row->listen_state != LISTEN_CLOSED) {
			continue;
		}
		if (row->position == POSITION_NONE || row->fence == FENCE_DONE) {
			close_listener(listeners, listener);
		} else if (result == 0) {
			reject_queue(listeners, listener);
		}
	}
	return result;
}
