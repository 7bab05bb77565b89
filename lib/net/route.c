#include "net/route.h"

#include "net/group.h"
#include "net/inet.h"
#include "net/namespace.h"
#include "net/path.h"
#include "os/fd.h"

int route_socket(const struct address *target, struct address *source) {
	*source = *target;
	inet_set_port(source, 0);
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(target);
	if (fd < 0) {
		return fd;
	}
	int result =
		bind(fd, &source->any, source->length) < 0 ? -errno : socket_address(fd, source);
	return result < 0 ? result : fd_take(&fd);
}

static bool is_on_this_machine(const struct address *address) {
	struct address source;
	[[gnu::cleanup(fd_close)]] int fd = route_socket(address, &source);
	return fd != -EADDRNOTAVAIL && fd != -EAFNOSUPPORT;
}

struct listener *route_find(const struct listeners *listeners, uint32_t instance_id,
                            const struct address *address) {
	struct listener *best = nullptr;
	int best_fit = 0;
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		const struct address *bound = &own->row->address;
		if (address_equal(bound, address)) {
			return own;
		}
		/* A probe of :PORT means whatever has that port. */
		int fit = address->any_family ? inet_fit(address, bound) : inet_fit(bound, address);
		if (fit > best_fit) {
			best = own;
			best_fit = fit;
		}
	}
	return best != nullptr && (address->any_family || is_on_this_machine(address)) ? best
	                                                                               : nullptr;
}

/* Whether a narrower listener takes `target`, as while a reload widens 127.0.0.1:80 to :80. */
static bool is_shadowed(const struct listeners *listeners, const struct address *bound,
                        const struct address *target) {
	for (struct site *site = registry_bucket(listeners, target); site; site = site->next) {
		if (inet_fit(&site->address, target) > inet_fit(bound, target)) {
			return true;
		}
	}
	return false;
}

struct address route_target(const struct listeners *listeners, const struct listener *listener) {
	const struct address *bound = &listener->row->address;
	if (!address_is_wildcard(bound)) {
		return *bound;
	}
	const struct address choices[] = {
		inet_v4(INADDR_LOOPBACK, inet_port(bound)),
		inet_v6(&in6addr_loopback, inet_port(bound)),
		inet_v4(INADDR_LOOPBACK + 1, inet_port(bound)),
	};
	for (size_t i = 0; i < COUNT_OF(choices); i++) {
		if (inet_fit(bound, &choices[i]) > 0 &&
		    !is_shadowed(listeners, bound, &choices[i]) &&
		    (choices[i].any.sa_family == AF_INET || is_on_this_machine(&choices[i]))) {
			return choices[i];
		}
	}
	return inet_fit(bound, &choices[0]) > 0 ? choices[0] : choices[1];
}

static int steer_site(struct listeners *listeners, struct site *site) {
	struct group group;
	group_load(&group, listeners, site);
	/* A lone member needs no program, unless a server has bound the same address beside it. */
	int result = group.count > 0 ? group_steer(&group, nullptr, nullptr) : 0;
	return group.count > 1 ? result : 0;
}

static size_t count_routes(const struct site *site) {
	size_t count = 0;
	site_for_each(listener, site) {
		list_for_each (link, &listener->routes) {
			count++;
		}
	}
	return count;
}

static int steer_to(struct route *route, struct listeners *listeners, struct listener *listener) {
	if (listener->row->fence != FENCE_NONE || !listener_is_listening(listener)) {
		return -ECONNREFUSED;
	}
	if (count_routes(listener->site) == STEER_RULES_MAX) {
		return -EBUSY;
	}
	route->listener = listener;
	list_append(&listener->routes, &route->link);
	return steer_site(listeners, listener->site);
}

static int start(struct route *route, struct listeners *listeners, struct listener *listener,
                 int fd) {
	if (listener->row->kind == LISTENER_PATH) {
		return path_connect(listener, fd);
	}
	if (listener->row->kind == LISTENER_TCP && !listener_is_lost(listener)) {
		int result = steer_to(route, listeners, listener);
		if (result < 0) {
			return result;
		}
	}
	const struct address *target = &route->target;
	return connect(fd, &target->any, target->length) < 0 && errno != EINPROGRESS ? -errno : 0;
}

/* A relay accepts whether or not the server does, so it is passed by. */
static int connect_to_private(struct route *route, const struct listener *listener) {
	const struct listener *private = listener->private;
	struct address *target = &route->target;
	*target = inet_on_loopback_device(private->row->address);
	if (address_is_wildcard(target)) {
		*target = inet_loopback(target->any.sa_family == AF_INET6 && !target->any_family,
		                        inet_port(target));
	}
	[[gnu::cleanup(fd_close)]] int fd = listener_has_namespace(listener)
	                                            ? namespace_socket(listener_fd(private), target)
	                                            : stream_socket(target);
	if (fd >= 0 && connect(fd, &target->any, target->length) < 0 && errno != EINPROGRESS) {
		return -errno;
	}
	return fd_take(&fd);
}

int route_connect(struct route *route, struct listeners *listeners, struct listener *listener) {
	if (listener->private != nullptr) {
		return connect_to_private(route, listener);
	}
	bool ip = inet_is_ip(&listener->row->address);
	route->target = ip ? route_target(listeners, listener) : listener->row->address;
	[[gnu::cleanup(fd_close)]]
	int fd = ip ? route_socket(&route->target, &route->source) : stream_socket(&route->target);
	int result = fd < 0 ? fd : start(route, listeners, listener, fd);
	if (result < 0) {
		route_finish(route, listeners);
		return result;
	}
	return fd_take(&fd);
}

void route_finish(struct route *route, struct listeners *listeners) {
	if (list_linked(&route->link)) {
		list_remove(&route->link);
		if (steer_site(listeners, route->listener->site) < 0) {
			registry_mark(listeners, route->listener->site);
		}
	}
}
