/* Where a supervisor's control socket is. */
#ifndef CONTROL_PLACE_H
#define CONTROL_PLACE_H

#include "base/error.h"

/* The state folder is the socket's path followed by this. */
#define STATE_SUFFIX ".state"

/*
 * For a supervisor: `given` (-s), else $LASTCALL_SOCKET, else `configured`; else, if `derive`, one
 * made from `config_path` (NULL for a wrapped command), which is an abstract @name if no folder is
 * writable. It makes the folder. `*path` is absolute and for free(); NULL if there is none.
 */
int place_socket(char **path, const char *given, const char *configured, const char *config_path,
                 bool derive, struct error *error);

#endif
