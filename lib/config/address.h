/* An address to listen on or connect to: HOST:PORT, [::]:PORT, :PORT or a Unix socket's path. */
#ifndef CONFIG_ADDRESS_H
#define CONFIG_ADDRESS_H

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

struct address {
	socklen_t length;
	bool any_family; /* written as :PORT: IPv6 and IPv4 both, or IPv4 where there is no IPv6 */
	union {
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
	};
};

struct address_text {
	char text[128];
};

/*
 * A relative path starts at `folder`. A host name other than localhost needs a lookup, which
 * blocks; without `may_look_up` it gives -EWOULDBLOCK.
 */
[[nodiscard]] int address_parse(const char *text, const char *folder, bool may_look_up,
                                struct address *address, struct error *error);
struct address_text address_format(const struct address *address);
/* :PORT, 0.0.0.0:PORT or [::]:PORT. */
bool address_is_wildcard(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);

#endif
