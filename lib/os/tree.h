/* Lists of processes. Each function adds pids to a buf, and returns 0 or a negative errno. */
#ifndef OS_TREE_H
#define OS_TREE_H

#include <sys/types.h>

#include "base/buf.h"

static inline size_t pids_count(const struct buf *pids) {
	return pids->length / sizeof(pid_t);
}

static inline pid_t pids_at(const struct buf *pids, size_t index) {
	return ((const pid_t *)(const void *)pids->data)[index];
}

static inline void pids_add(struct buf *pids, pid_t pid) {
	buf_add(pids, &pid, sizeof(pid));
}

bool pids_contain(const struct buf *pids, pid_t pid);

/*
 * The children of our first thread, to which the kernel gives every orphan. After the first call it
 * needs no new descriptor.
 */
int tree_orphans(struct buf *pids);
/* All descendants of the processes from index `first` on. Those that cannot be read are missed. */
void tree_add_descendants(struct buf *pids, size_t first);
void tree_children(pid_t parent, struct buf *pids);
int tree_everyone(struct buf *pids);
/* The pid that the kernel gave out last, or 0 if it does not say. */
pid_t tree_last_pid(void);
/* Those with a pid above `after`, up to `last`. */
int tree_between(pid_t after, pid_t last, struct buf *pids);

/* Calls `visit` for each entry of the folder whose name is a number. It allocates nothing. */
int for_each_number_in(const char *folder, void (*visit)(void *data, int number, int folder_fd),
                       void *data);

#endif
