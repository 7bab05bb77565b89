/* Ranges of IP addresses, as `trusted_proxies` lists them. */
#ifndef CONFIG_CIDR_H
#define CONFIG_CIDR_H

#include <netinet/in.h>

#include "base/buf.h"
#include "base/error.h"

/* An IPv4 range is kept as its IPv4-mapped IPv6 range. */
struct cidr {
	struct in6_addr address;
	uint8_t bits;
};

/*
 * Adds a struct cidr to the array `list` for each word: ADDRESS, ADDRESS/BITS or `loopback`. The
 * text `none` adds nothing, and nullptr means `loopback`.
 */
[[nodiscard]] int cidr_list_parse(const char *text, struct buf *list, struct error *error);
/* False for an address that is neither IPv4 nor IPv6. */
bool cidr_list_contains(const struct buf *list, const struct sockaddr *address);

#endif
