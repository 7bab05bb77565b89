/* Where a supervisor's control socket is. */
#ifndef CONTROL_SOCKET_PATH_H
#define CONTROL_SOCKET_PATH_H

#include "base/error.h"
#include "base/strv.h"

/* The state folder is the socket's path followed by this. */
#define STATE_SUFFIX ".state"

/*
 * For a supervisor: `given` (-s), else $LASTCALL_SOCKET, else `configured`; else, if `derive`, one
 * made from `config_path` (nullptr for a wrapped command), which is an abstract @name if no folder
 * is writable. It makes the folder. `*path` is absolute and for free(); nullptr if there is none.
 */
[[nodiscard]] int socket_path_choose(char **path, const char *given, const char *configured,
                                     const char *config_path, bool derive, struct error *error);
/* Lets other users reach a derived socket, whose own mode then decides. */
void socket_path_share(const char *socket);
/* Removes the socket, and what socket_path_choose left beside it. */
void socket_path_remove(const char *socket);

/* `given`, else $LASTCALL_SOCKET, else nullptr. */
const char *socket_path_named(const char *given);
bool socket_path_has_state(const char *socket);

/* For a client. Each adds paths on which a supervisor may be, and returns 0 or -ENOMEM. */

/* Those derived from this spelling of the config's path. */
int socket_path_derived(struct strv *sockets, const char *config_path);
/* Those derived from any other path to the same config; with nullptr, from anything at all. */
int socket_path_search(struct strv *sockets, const char *config_path);

/* The config from which a socket was derived, for free(), or nullptr. */
char *socket_path_config_of(const char *socket);

#endif
