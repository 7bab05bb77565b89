/* Where a supervisor's control socket is. */
#ifndef CONTROL_SOCKET_PATH_H
#define CONTROL_SOCKET_PATH_H

#include "base/error.h"
#include "base/strv.h"

/* The state folder is the socket's path followed by this. */
#define STATE_SUFFIX ".state"

struct socket_spec {
	const char *given, *configured; /* by -s and by the config; either may be nullptr */
	const char *config_path;        /* absolute; nullptr for a wrapped command */
	bool derive;                    /* one from `config_path`, if none is named */
	bool shared;                    /* it has a socket_group */
	bool create; /* its folder; otherwise, derive only one that has something to take over */
};

/*
 * For a supervisor: `given`, else $LASTCALL_SOCKET, else `configured`, else a derived one, which is
 * an abstract @name if no folder is writable. `*path` is absolute and for free(), or nullptr.
 */
[[nodiscard]] int socket_path_choose(char **path, const struct socket_spec *spec,
                                     struct error *error);
/* Makes the folder of `socket` again. `*path` is the same, unless a derived one has had to move. */
[[nodiscard]] int socket_path_renew(char **path, const char *socket, const struct socket_spec *spec,
                                    struct error *error);
[[nodiscard]] int socket_path_make_folder(const char *socket, struct error *error);
/* Lets other users reach a derived socket, whose own mode then decides. */
void socket_path_share(const char *socket);
/* Removes the socket, and what socket_path_choose left beside it. */
void socket_path_remove(const char *socket);

/* `given`, else $LASTCALL_SOCKET, else nullptr. */
const char *socket_path_named(const char *given);
bool socket_path_has_state(const char *socket);
/* For os/lock_socket.h. A derived socket has the same one in any folder. */
const char *socket_path_lock_key(const char *socket);

/* For a client. Each adds paths on which a supervisor may be, and returns 0 or -ENOMEM. */

/* Those derived from this spelling of the config's path. */
int socket_path_derived(struct strv *sockets, const char *config_path);
/* Those derived from any other path to the same config; with nullptr, from anything at all. */
int socket_path_search(struct strv *sockets, const char *config_path);

/* The config from which a socket was derived, for free(), or nullptr. */
char *socket_path_config_of(const char *socket);

#endif
