#include "relay/backend.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>

#include "net/inet.h"
#include "os/clock.h"

constexpr usec_t ADDRESSES_FRESH_US = 5 * USEC_PER_SEC;

static bool can_stand_for_outsider(const struct address *address, int family) {
	return address->any.sa_family == family && !inet_is_loopback(address) &&
	       !(family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->in6.sin6_addr));
}

/* Its length is 0 if there is none. */
static struct address machine_address(int family) {
	static struct {
		struct address address;
		usec_t until_us;
	} known[2];
	auto entry = &known[family == AF_INET6];
	struct ifaddrs *all = nullptr;
	if (clock_now() >= entry->until_us && getifaddrs(&all) == 0) {
		*entry = (typeof(*entry)){.until_us = clock_now() + ADDRESSES_FRESH_US};
		for (const struct ifaddrs *each = all; each != nullptr; each = each->ifa_next) {
			struct address address = inet_from(each->ifa_addr);
			if (entry->address.length == 0 &&
			    can_stand_for_outsider(&address, family)) {
				entry->address = address;
			}
		}
		freeifaddrs(all);
	}
	return entry->address;
}

static struct address reached(const struct dial *dial) {
	struct address address;
	return socket_address(dial->client->io.fd, &address) == 0 ? inet_from(&address.any)
	                                                          : (struct address){};
}

static struct address target_of(const struct dial *dial) {
	if (dial->origin != ORIGIN_CLIENT) {
		return inet_loopback(dial->ipv6, dial->port);
	}
	struct address target = inet_on_loopback_device(reached(dial));
	if (dial->port != 0) {
		inet_set_port(&target, dial->port);
	}
	return target;
}

static int bind_source(int fd, const struct dial *dial, int family, bool keep_port) {
	struct address source = inet_on_loopback_device(dial->peer);
	if (dial->origin == ORIGIN_MACHINE) {
		source = reached(dial);
		source = can_stand_for_outsider(&source, family) ? source : machine_address(family);
	}
	if (source.length == 0) {
		return -ENETUNREACH;
	}
	if (keep_port) {
		socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	} else {
		inet_set_port(&source, 0);
		socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	}
	/* In IPv6, a route that makes an address local is not enough to bind it. */
	if (family == AF_INET6 && dial->port == 0) {
		socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	}
	return bind(fd, &source.any, source.length) < 0 ? -errno : 0;
}

static int connect_to(int fd, const struct address *target) {
	int result = connect(fd, &target->any, target->length);
	/* On loopback the answer is usually there already, and asking again fetches it. */
	if (result < 0 && (errno == EINPROGRESS || errno == EINTR)) {
		result = connect(fd, &target->any, target->length);
	}
	if (result < 0 && errno != EISCONN) {
		return errno == EINPROGRESS || errno == EINTR ? -EALREADY : -errno;
	}
	return 0;
}

/* With no listener, a socket that is given the very port it asks for connects to itself. */
static bool reached_itself(int fd, const struct address *target) {
	struct address own;
	return socket_address(fd, &own) == 0 && address_equal(&own, target);
}

static int attempt(const struct dial *dial, struct side *side) {
	struct address target = target_of(dial);
	bool keep_port = dial->port == 0 && !dial->second_try;
	int result = 0;
	if (!side_open(side)) {
		int family = target.any.sa_family;
		int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (fd < 0) {
			return -errno;
		}
		socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
		side_attach(side, fd);
		result = dial->origin != ORIGIN_LOOPBACK ? bind_source(fd, dial, family, keep_port)
		                                         : 0;
	}
	result = result < 0 ? result : connect_to(side->io.fd, &target);
	return result == 0 && !keep_port && reached_itself(side->io.fd, &target) ? -ECONNREFUSED
	                                                                         : result;
}

/* EADDRNOTAVAIL is a lack of ports, or for IPv6 more likely a host without ::1. */
static bool is_shortage(int code, const struct dial *dial) {
	bool port_is_chosen = dial->port == 0 && !dial->second_try;
	return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS ||
	       code == EAGAIN || (code == EADDRNOTAVAIL && !dial->ipv6 && !port_is_chosen);
}

/* The second try is in the other family, or with ORIGIN_CLIENT from any port. */
int backend_dial(struct backend *backend, struct dial *dial, struct side *side,
                 struct ev_loop *loop) {
	bool mirrored = dial->origin == ORIGIN_CLIENT;
	if (!side_open(side)) {
		dial->ipv6 = backend->ipv6;
		dial->second_try = false;
	}
	bool sourceless = false;
	for (;;) {
		int result = attempt(dial, side);
		dial->pending = result == -EALREADY;
		if (result == 0) {
			backend->ipv6 = dial->ipv6;
			backend->down = false;
		}
		if (result == 0 || dial->pending) {
			return 0;
		}
		side_close(side, loop);
		if (is_shortage(-result, dial)) {
			return -EAGAIN;
		}
		sourceless |= result == -ENETUNREACH && dial->origin == ORIGIN_MACHINE;
		if (dial->second_try) {
			break;
		}
		dial->ipv6 = !dial->ipv6 && !mirrored;
		dial->second_try = true;
	}
	if (sourceless) {
		return -ENETUNREACH;
	}
	if (!backend->down && !mirrored) {
		backend->down = true;
		backend->went_down(backend);
	}
	return -ECONNREFUSED;
}
