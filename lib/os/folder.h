/* The state folder: private to its owner, and locked by the supervisor that uses it. */
#ifndef OS_FOLDER_H
#define OS_FOLDER_H

#include "base/buf.h"
#include "base/error.h"

/* Returns a descriptor. -ENOENT without `create`; -EPERM if it is not ours alone. */
[[nodiscard]] int folder_open(const char *path, bool create, struct error *error);
/*
 * Returns a descriptor that holds the lock. -EWOULDBLOCK: someone has it. -ESTALE: the folder has
 * been removed.
 */
int folder_lock(int folder);
/* Calls `visit` for each name in any open folder. It allocates nothing. */
int folder_each(int folder, void (*visit)(void *data, const char *name, int folder), void *data);
/* Removes every file but `spared`, which may be nullptr. */
void folder_empty(int folder, const char *spared);
/* Whether that name is the very file that `fd` has open. */
bool folder_has(int folder, const char *name, int fd);

/* Replaces a file's contents, whole or not at all. */
[[nodiscard]] int folder_write(int folder, const char *name, const struct buf *contents,
                               struct error *error);
[[nodiscard]] int folder_read(int folder, const char *name, struct buf *contents,
                              struct error *error);
/* For a file that is open already. Each returns 0 or a negative errno. */
[[nodiscard]] int folder_write_fd(int fd, const struct buf *contents);
[[nodiscard]] int folder_read_fd(int fd, struct buf *contents);

#endif
