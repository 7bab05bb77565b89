/* Loopback ports for services behind a relay. */
#ifndef NET_PORT_H
#define NET_PORT_H

#include "base/error.h"

/*
 * A port that is free now, that `promised` denies, and that the kernel will not hand to an
 * outgoing connection before the service binds it. Returns it, or a negative errno.
 */
[[nodiscard]] int port_pick(bool (*promised)(void *data, uint16_t port), void *data,
                            struct error *error);

#endif
