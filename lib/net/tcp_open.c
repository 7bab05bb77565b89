/* Adds a listener to a group in such a way that no connection reaches it before its time. */
#include "net/tcp.h"

#include <limits.h>
#include <netinet/tcp.h>

#include "net/group.h"
#include "net/inet.h"
#include "net/tag.h"
#include "os/fd.h"

static int bind_error(struct error *error, int code) {
	switch (code) {
	case EADDRINUSE:
		return error_set(
			error, code,
			"another program is using the port; stop it or choose another port");
	case EADDRNOTAVAIL:
		return error_set(error, code, "this machine has no such address");
	case EACCES:
		return error_set(
			error, code,
			"permission denied; a low port needs root or CAP_NET_BIND_SERVICE");
	default:
		return error_system(error, code, "cannot bind a socket");
	}
}

static int bound_socket(const struct address *address, int option, int value) {
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(address);
	int result = fd < 0 ? fd : socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (result == 0) {
		result = socket_set(fd, SOL_SOCKET, option, value);
	}
	if (result == 0 && bind(fd, &address->any, address->length) < 0) {
		result = -errno;
	}
	return result < 0 ? result : fd_take(&fd);
}

/*
 * SO_REUSEPORT would share the port with another program in silence, so a socket without it binds
 * first. Our own fenced listeners are not in its way if it is tied to another device than theirs.
 */
static int check_free(const struct listeners *listeners, const struct address *address) {
	bool fenced = false;
	for (struct site *site = registry_bucket(listeners, address); site; site = site->next) {
		if (!inet_overlap(&site->address, address)) {
			continue;
		}
		site_for_each(listener, site) {
			if (listener->row->fence == FENCE_DONE) {
				fenced = true;
			} else if (listener_is_listening(listener)) {
				return 0;
			}
		}
	}
	[[gnu::cleanup(fd_close)]]
	int fd = fenced ? bound_socket(address, SO_BINDTOIFINDEX, LOOPBACK_INDEX)
	                : bound_socket(address, SO_REUSEPORT, 0);
	return fd < 0 ? fd : 0;
}

static int join(struct listeners *listeners, struct listener *listener, struct error *error) {
	for (;;) {
		struct group group;
		group_load(&group, listeners, listener->site);
		size_t count = group.count;
		if (count == STEER_MEMBERS_MAX) {
			return error_set(error, ENOSPC, "it already has %d listeners",
			                 STEER_MEMBERS_MAX);
		}
		/* The program names only those that are there, so the newcomer gets nothing. */
		int result = count > 0 ? group_steer(&group, nullptr, nullptr) : 0;
		if (result < 0) {
			return error_system(error, -result,
			                    "cannot steer connections (SO_ATTACH_REUSEPORT_CBPF)");
		}
		listener->row->position = (uint16_t)count;
		if (listen(listener_fd(listener), INT_MAX) < 0) {
			return bind_error(error, errno);
		}
		bool undisturbed = true;
		for (size_t i = 0; i < count; i++) {
			undisturbed = undisturbed && listener_is_listening(group.members[i]);
		}
		if (undisturbed) {
			return 0;
		}
		/* A member left just before or just after: leaving again makes the two alike. */
		shutdown(listener_fd(listener), SHUT_RDWR);
	}
}

static struct listener *find_parked(struct site *site) {
	site_for_each(listener, site) {
		if (listener->row->listen_state == LISTEN_CLOSED &&
		    listener->row->kind == LISTENER_TCP && listener->row->fence == FENCE_NONE &&
		    listener_is_listening(listener)) {
			return listener;
		}
	}
	return nullptr;
}

static void reuse(struct listeners *listeners, struct listener *parked,
                  const struct listener_row *model) {
	/* Its last server may have set these. */
	socket_set(listener_fd(parked), IPPROTO_TCP, TCP_DEFER_ACCEPT, 0);
	listen(listener_fd(parked), INT_MAX);
	registry_watch(listeners, parked, false);
	tag_apply(listeners, parked);
	registry_assign(listeners, parked, model->instance_id, model->line);
}

int tcp_open(struct listeners *listeners, const struct listener_row *model,
             struct listener **opened, struct error *error) {
	struct site *site = registry_site(listeners, &model->address);
	*opened = site != nullptr ? find_parked(site) : nullptr;
	if (*opened != nullptr) {
		reuse(listeners, *opened, model);
		return 0;
	}
	int fd = check_free(listeners, &model->address);
	if (fd == 0) {
		fd = bound_socket(&model->address, SO_REUSEPORT, 1);
	}
	if (fd < 0) {
		return bind_error(error, -fd);
	}
	/* The row comes before listen(), so that no socket takes connections without one. */
	struct listener_row row = *model;
	row.kind = LISTENER_TCP;
	int result = registry_add(listeners, &row, fd, opened, error);
	if (result < 0) {
		return result;
	}
	tag_apply(listeners, *opened);
	result = registry_watch(listeners, *opened, false);
	result = result < 0 ? error_system(error, -result, "cannot watch its socket")
	                    : join(listeners, *opened, error);
	if (result < 0) {
		registry_remove(listeners, *opened);
	}
	return result;
}
