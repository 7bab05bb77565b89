/* The control socket's kind of stream socket, and who may use it. os/unix.h explains the names. */
#ifndef CONTROL_LOCAL_H
#define CONTROL_LOCAL_H

#include <sys/socket.h>

#include "base/error.h"

/* Returns a descriptor or a negative errno. `flags` is 0 or SOCK_NONBLOCK. */
int local_connect(const char *path, int flags);
/*
 * Returns a non-blocking listener for our user and `group` (-1: none). It replaces a socket file
 * that nothing answers on, and no other file.
 */
[[nodiscard]] int local_listen(const char *path, gid_t group, struct error *error);
void local_remove(const char *path);

/* Whether the peer is our own user, root, or a member of `group`. */
bool local_peer_allowed(int fd, gid_t group);

#endif
