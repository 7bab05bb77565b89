#include "net/holder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/fd.h"
#include "os/tree.h"

#define SOCKET_PREFIX "socket:["

static void add_socket(void *inodes, int number, int folder_fd) {
	char name[16];
	char target[32] = "";
	snprintf(name, sizeof(name), "%d", number);
	if (readlinkat(folder_fd, name, target, sizeof(target) - 1) < 0) {
		((struct buf *)inodes)->failed |= errno == EACCES || errno == EPERM;
	} else if (strncmp(target, SOCKET_PREFIX, strlen(SOCKET_PREFIX)) == 0) {
		uint32_t inode = (uint32_t)strtoul(target + strlen(SOCKET_PREFIX), nullptr, 10);
		buf_add(inodes, &inode, sizeof(inode));
	}
}

bool holder_list(const struct buf *pids, struct buf *inodes) {
	bool complete = !pids->failed;
	bool any = false;
	for (size_t i = 0; i < pids_count(pids); i++) {
		char folder[32];
		snprintf(folder, sizeof(folder), "/proc/%d/fd", pids_at(pids, i));
		int result = for_each_number_in(folder, add_socket, inodes);
		/* One that is missing has just exited. */
		complete &= result != -EACCES;
		any |= result >= 0;
	}
	return any && complete && !inodes->failed;
}

bool holder_has(const struct buf *inodes, uint32_t inode) {
	for (size_t at = 0; at < inodes->length; at += sizeof(inode)) {
		if (memcmp(inodes->data + at, &inode, sizeof(inode)) == 0) {
			return true;
		}
	}
	return false;
}
