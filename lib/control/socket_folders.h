/* The folders in which a control socket may be, if no one has named it. */
#ifndef CONTROL_SOCKET_FOLDERS_H
#define CONTROL_SOCKET_FOLDERS_H

#include "base/strv.h"

#define ROOT_FOLDER "/run/lastcall"
/* Where no folder is writable, a socket has an abstract name that starts with this and the uid. */
#define ABSTRACT_FOLDER "@lastcall-"
/* A link with this suffix, in a fixed folder, leads to one that only a variable names. */
#define FOLDER_LINK_SUFFIX ".folder"

/* Each adds to `folders`, the best first, and returns 0 or -ENOMEM. */

/*
 * Those that we would use: $RUNTIME_DIRECTORY, $XDG_RUNTIME_DIR/lastcall, and then the fixed ones.
 * With `shared`, other users must be able to get in.
 */
[[nodiscard]] int socket_folders_preferred(struct strv *folders, bool shared);
/* Those that depend on no variable. The last is abstract. */
[[nodiscard]] int socket_folders_fixed(struct strv *folders);
/* All that exist and may hold a socket of ours or of root's; for root, of any user's. */
[[nodiscard]] int socket_folders_search(struct strv *folders);

/* Anyone can make a name in /tmp first, so it must prove to be a folder that only we can write. */
bool socket_folder_usable(const char *folder);
/* The first that is abstract or usable, once it has been made if need be. */
const char *socket_folder_pick(const struct strv *folders);

#endif
