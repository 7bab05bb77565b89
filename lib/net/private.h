/*
 * Private listeners. A server is passed one in place of a public TCP listener, and a relay carries
 * connections from the one to the other. Each lasts as long as its public listener stays with its
 * instance id, so a crashed server's replacement inherits both queues.
 */
#ifndef NET_PRIVATE_H
#define NET_PRIVATE_H

#include "net/listeners.h"

enum privacy {
	PRIVACY_NONE,
	PRIVACY_NAMESPACE, /* the same addresses, in a network namespace */
	PRIVACY_LOOPBACK,  /* other ports, for those addresses that are loopback */
};

/*
 * Gives the instance private listeners in the best way there is, if there is any. `uid` and `gid`
 * are its relay's. It fails only for a shortage that may pass.
 */
[[nodiscard]] int private_open(struct listeners *listeners, uint32_t instance_id,
                               bool other_port_will_do, uid_t uid, gid_t gid, struct error *error);
void private_close(struct listeners *listeners, uint32_t instance_id);
enum privacy private_kind(const struct listeners *listeners, uint32_t instance_id);
/* As listeners_fds, with each private listener in place of its public one. */
size_t private_fds(const struct listeners *listeners, uint32_t instance_id,
                   int fds[SERVICE_LISTEN_MAX]);

/* The listeners that a relay accepts on. */
struct relayed {
	size_t count;
	int fds[SERVICE_LISTEN_MAX];
	uint16_t ports[SERVICE_LISTEN_MAX]; /* of the private ones; 0 in a namespace */
	int namespace_member;               /* a socket in it, or -1 */
	uint32_t yielding;                  /* a bit for each that listener_yields */
};

/* With `all`, also those that have no private listener. */
struct relayed private_relayed(const struct listeners *listeners, uint32_t instance_id, bool all);

#endif
