/*
 * A network namespace in which every address is local, so that a relay can connect from its
 * client's. A socket stays in the namespace that it was made in, whoever holds it, and keeps that
 * namespace alive. So a server accepts from these listeners without leaving the machine's own.
 */
#ifndef NET_NAMESPACE_H
#define NET_NAMESPACE_H

#include <sys/types.h>

#include "config/address.h"

/*
 * Makes a namespace with a listener on each address, and fills `fds`. One who enters it can still
 * become `uid` and `gid`, unless they are -1. Returns 0 or a negative errno.
 */
int namespace_listen(const struct address *addresses, size_t count, uid_t uid, gid_t gid, int *fds);
/* Moves this process, which must have one thread, to the namespace of the socket `member`. */
int namespace_enter(int member);
/* As stream_socket, in the namespace of the socket `member`. */
int namespace_socket(int member, const struct address *address);

#endif
