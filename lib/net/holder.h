/* Which sockets a service's processes hold. */
#ifndef NET_HOLDER_H
#define NET_HOLDER_H

#include <sys/types.h>

#include "base/buf.h"

/*
 * Adds to `inodes` a uint32_t for each socket of `pid` and its descendants. Returns false if
 * /proc does not show them.
 */
bool holder_list(pid_t pid, struct buf *inodes);
bool holder_has(const struct buf *inodes, uint32_t inode);

#endif
