/* Questions about IP addresses that listeners, drains and probes all ask. */
#ifndef NET_INET_H
#define NET_INET_H

#include "config/address.h"

constexpr int LOOPBACK_INDEX = 1;

static inline bool inet_is_ip(const struct address *address) {
	return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* In host order. */
uint16_t inet_port(const struct address *address);
void inet_set_port(struct address *address, uint16_t port);
struct address inet_v4(uint32_t host, uint16_t port);
struct address inet_v6(const struct in6_addr *host, uint16_t port);
struct address inet_loopback(bool ipv6, uint16_t port);
/* With ::ffff:a.b.c.d as plain IPv4. It is zeroed for nullptr, and for what is not IP. */
struct address inet_from(const struct sockaddr *name);
/* Moves a link-local address there. */
struct address inet_on_loopback_device(struct address address);
bool inet_is_loopback(const struct address *address);
/* Whether it is in one of the ranges for internal networks. */
bool inet_is_private(const struct address *address);
/* An IPv4 host comes back as ::ffff:a.b.c.d. */
struct in6_addr inet_host(const struct address *address);

/* Turns :PORT into what is really bound: [::] with `any_family`, or 0.0.0.0 without IPv6. */
struct address inet_resolve_family(const struct address *address);
/*
 * How well a listener on `bound` suits a connection to `target`, by the kernel's preference.
 * 0: it cannot take it. It does not ask whether `target` is on this machine.
 */
int inet_fit(const struct address *bound, const struct address *target);
/* Whether the two cannot both be listened on without SO_REUSEPORT. */
bool inet_overlap(const struct address *a, const struct address *b);

/* A close-on-exec, non-blocking stream socket that suits the address, or a negative errno. */
int stream_socket(const struct address *address);
/* Such a socket that listens on an IP address, even one that no device has. */
int stream_listener(const struct address *address);
/* Both return 0 or a negative errno. */
int socket_set(int fd, int level, int option, int value);
int socket_address(int fd, struct address *address);
/* The option's value, or a negative errno. */
int socket_get(int fd, int level, int option);

#endif
