/*
 * Unix listeners. Each socket is bound to a private name beside the public one, where it can be
 * probed, and is renamed over the public one when traffic should go to it. Which socket has the
 * public name is read from the file system, so nothing about that needs saving.
 */
#ifndef NET_PATH_H
#define NET_PATH_H

#include "net/registry.h"

struct path_options {
	uid_t uid;
	gid_t gid;
	mode_t mode; /* 0: the usual one */
	bool shared; /* a path leads to one socket, so several instances take copies of it */
};

/* Makes a listener like `model`, unless `*listener` is one that clients can still reach. */
[[nodiscard]] int path_open(struct listeners *listeners, const struct listener_row *model,
                            const struct path_options *options, struct listener **listener,
                            struct error *error);
/* Makes the file system agree with the listen states. After a negative errno it should be called
 * again. */
int path_settle(struct listeners *listeners, struct site *site);
/* Connects `fd` to this listener's socket and no other. Returns 0 or a negative errno. */
int path_connect(const struct listener *listener, int fd);
/* Whether new connections still come to its socket, for its own sake or for a copy's. */
bool path_is_wanted(const struct listener *listener);

#endif
