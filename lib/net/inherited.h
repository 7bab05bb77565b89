/* Sockets that systemd passed. They are not ours: we share them, and never fence or shut them. */
#ifndef NET_INHERITED_H
#define NET_INHERITED_H

#include "net/registry.h"

/* The inherited socket that a `listen` line means, or nullptr. */
const struct listener *inherited_find(const struct listeners *listeners,
                                      const struct address *wanted);
/* Makes a listener like `model` from a copy of the inherited socket. */
[[nodiscard]] int inherited_borrow(struct listeners *listeners, const struct listener *inherited,
                                   const struct listener_row *model, struct listener **borrowed,
                                   struct error *error);

#endif
