/*
 * An abstract socket that shows that a supervisor, or its keeper, still exists. Unlike the state
 * folder and the lock on it, it cannot be deleted. Names are apart for each user, pid namespace and
 * root folder, and a name that another user has taken counts as free.
 */
#ifndef OS_LOCK_SOCKET_H
#define OS_LOCK_SOCKET_H

#include "base/util.h"

/* What a running supervisor answers. A keeper sends its descriptors instead. */
constexpr char LOCK_SOCKET_BUSY = 'b';

/* Claims the listener if it was inherited, else makes it. Returns a stored descriptor, or -1. */
int lock_socket_listen(const char *key);
/* Tells all who are waiting there that a supervisor is running. */
void lock_socket_answer(int listener);

/* Returns a connection, or a negative errno: -ECONNREFUSED if no one of ours listens. */
int lock_socket_connect(const char *key);
bool lock_socket_exists(const char *key);
/* Whether a supervisor answers there. It has then made its deleted files again, if it can. */
bool lock_socket_wake(const char *key);

#endif
