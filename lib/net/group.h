/*
 * A site's SO_REUSEPORT group, in the kernel's order. A listener joins at the end, and when one
 * leaves, the last takes its place. The kernel never shows the order, so each row records its
 * position, and loading the group works out what has moved since: whether we removed a member, a
 * server shut its listener down, or we were killed halfway.
 */
#ifndef NET_GROUP_H
#define NET_GROUP_H

#include "net/registry.h"
#include "net/steer.h"

struct group {
	struct listener *members[STEER_MEMBERS_MAX];
	size_t count;
	enum listen_state best; /* the members in this state get the traffic */
};

void group_load(struct group *group, const struct listeners *listeners, struct site *site);
/* Steers to the best members but `except`, or to `only`. Both may be nullptr. */
int group_steer(const struct group *group, const struct listener *except,
                const struct listener *only);

/* A higher rank gets the traffic first. */
int listen_state_rank(enum listen_state listen_state);

#endif
