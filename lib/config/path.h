/* Paths as a config names them. */
#ifndef CONFIG_PATH_H
#define CONFIG_PATH_H

#include "base/buf.h"
#include "base/error.h"

/*
 * Adds `path`, made absolute, to `out`. A relative one starts at `folder`, or at the working
 * directory if that is nullptr. Links stay, so that they are followed at each use.
 */
[[nodiscard]] int path_resolve(const char *folder, const char *path, struct buf *out,
                               struct error *error);

#endif
