#include "net/inet.h"

#include <limits.h>
#include <string.h>

#include "os/fd.h"

uint16_t inet_port(const struct address *address) {
	return ntohs(address->any.sa_family == AF_INET ? address->in.sin_port
	                                               : address->in6.sin6_port);
}

void inet_set_port(struct address *address, uint16_t port) {
	if (address->any.sa_family == AF_INET) {
		address->in.sin_port = htons(port);
	} else {
		address->in6.sin6_port = htons(port);
	}
}

struct address inet_v4(uint32_t host, uint16_t port) {
	return (struct address){
		.length = sizeof(struct sockaddr_in),
		.in = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(host)}},
	};
}

struct address inet_v6(const struct in6_addr *host, uint16_t port) {
	return (struct address){
		.length = sizeof(struct sockaddr_in6),
		.in6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *host},
	};
}

struct in6_addr inet_host(const struct address *address) {
	if (address->any.sa_family == AF_INET6) {
		return address->in6.sin6_addr;
	}
	return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address->in.sin_addr.s_addr}};
}

struct address inet_loopback(bool ipv6, uint16_t port) {
	return ipv6 ? inet_v6(&in6addr_loopback, port) : inet_v4(INADDR_LOOPBACK, port);
}

struct address inet_from(const struct sockaddr *name) {
	struct address address = {};
	if (name != nullptr && (name->sa_family == AF_INET || name->sa_family == AF_INET6)) {
		address.length =
			name->sa_family == AF_INET ? sizeof(address.in) : sizeof(address.in6);
		memcpy(&address.in6, name, address.length);
	}
	const struct in6_addr *host = &address.in6.sin6_addr;
	return address.any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(host)
	               ? inet_v4(ntohl(host->s6_addr32[3]), inet_port(&address))
	               : address;
}

struct address inet_on_loopback_device(struct address address) {
	if (address.any.sa_family == AF_INET6 && address.in6.sin6_scope_id != 0) {
		address.in6.sin6_scope_id = LOOPBACK_INDEX;
	}
	return address;
}

bool inet_is_loopback(const struct address *address) {
	struct in6_addr host = inet_host(address);
	return inet_is_ip(address) &&
	       (IN6_IS_ADDR_LOOPBACK(&host) ||
	        (IN6_IS_ADDR_V4MAPPED(&host) && host.s6_addr[12] == IN_LOOPBACKNET));
}

bool inet_is_private(const struct address *address) {
	struct in6_addr host = inet_host(address);
	if (!IN6_IS_ADDR_V4MAPPED(&host)) {
		return (host.s6_addr[0] & 0xfe) == 0xfc || IN6_IS_ADDR_LINKLOCAL(&host);
	}
	uint8_t first = host.s6_addr[12];
	uint8_t second = host.s6_addr[13];
	return first == 10 || (first == 172 && second / 16 == 1) ||
	       (first == 192 && second == 168) || (first == 100 && second / 64 == 1) ||
	       (first == 169 && second == 254);
}

struct address inet_resolve_family(const struct address *address) {
	if (!address->any_family) {
		return *address;
	}
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 && errno == EAFNOSUPPORT) {
		return inet_v4(INADDR_ANY, inet_port(address));
	}
	struct address both = inet_v6(&in6addr_any, inet_port(address));
	both.any_family = true;
	return both;
}

int inet_fit(const struct address *bound, const struct address *target) {
	if (!inet_is_ip(bound) || !inet_is_ip(target) || inet_port(bound) != inet_port(target)) {
		return 0;
	}
	if (!address_is_wildcard(bound)) {
		struct in6_addr here = inet_host(bound);
		struct in6_addr there = inet_host(target);
		return memcmp(&here, &there, sizeof(here)) == 0 ? 3 : 0;
	}
	if (bound->any_family) {
		return 1;
	}
	return bound->any.sa_family == target->any.sa_family ? 2 : 0;
}

bool inet_overlap(const struct address *a, const struct address *b) {
	return inet_fit(a, b) > 0 || inet_fit(b, a) > 0;
}

int stream_socket(const struct address *address) {
	int family = address->any.sa_family;
	[[gnu::cleanup(fd_close)]] int fd =
		socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0) {
		return -errno;
	}
	if (family == AF_INET6) {
		bool both = address->any_family || IN6_IS_ADDR_V4MAPPED(&address->in6.sin6_addr);
		int result = socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, !both);
		if (result < 0) {
			return result;
		}
	}
	return fd_take(&fd);
}

int stream_listener(const struct address *address) {
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(address);
	if (fd < 0) {
		return fd;
	}
	socket_set(fd, IPPROTO_IP, IP_FREEBIND, 1);
	socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return bind(fd, &address->any, address->length) < 0 || listen(fd, INT_MAX) < 0
	               ? -errno
	               : fd_take(&fd);
}

int socket_set(int fd, int level, int option, int value) {
	return setsockopt(fd, level, option, &value, sizeof(value)) < 0 ? -errno : 0;
}

int socket_address(int fd, struct address *address) {
	*address = (struct address){.length = sizeof(address->un)};
	if (getsockname(fd, &address->any, &address->length) < 0) {
		return -errno;
	}
	return address->length <= sizeof(address->un) ? 0 : -ENAMETOOLONG;
}

int socket_get(int fd, int level, int option) {
	int value = 0;
	socklen_t size = sizeof(value);
	return getsockopt(fd, level, option, &value, &size) < 0 ? -errno : value;
}
