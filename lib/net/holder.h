/* Which sockets a service's processes hold. */
#ifndef NET_HOLDER_H
#define NET_HOLDER_H

#include "base/buf.h"

/* Adds a uint32_t to `inodes` for each socket of `pids`. False if /proc does not show them. */
bool holder_list(const struct buf *pids, struct buf *inodes);
bool holder_has(const struct buf *inodes, uint32_t inode);

#endif
