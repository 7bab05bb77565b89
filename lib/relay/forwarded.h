/* The headers by which a proxy tells a server about its client. */
#ifndef RELAY_FORWARDED_H
#define RELAY_FORWARDED_H

#include <netinet/in.h>

#include "relay/head.h"

struct sender {
	char address[INET6_ADDRSTRLEN]; /* empty on a Unix socket */
	bool trusted;
};

enum forwarding {
	FORWARDING_NONE = 0,
	FORWARDING_FOR = 1,
	FORWARDING_PROTO = 2,
	FORWARDING_REAL_IP = 4,
	FORWARDING_STANDARD = 8, /* Forwarded */
	FORWARDING_OTHER = 16,
};

enum forwarding forwarding_of(struct span line);
/*
 * Makes the head at the end of `out` name its sender. `found` has the kinds of forwarding header
 * in it, which are kept from a trusted sender and replaced from any other.
 */
void forwarded_rewrite(struct buf *out, size_t head_at, unsigned found,
                       const struct sender *sender);

#endif
