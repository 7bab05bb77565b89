/*
 * Tells whose a TCP connection is. Five socket options that mean nothing to a connected socket are
 * inherited from the listener and shown by sock_diag; together they spell the listener's tag.
 */
#ifndef NET_TAG_H
#define NET_TAG_H

#include "net/registry.h"

struct inet_diag_sockopt;

constexpr int TAG_COUNT = 32;
constexpr int TAG_UNKNOWN = UINT8_MAX;

/* Gives a bound listener the tag that is rarest on its port, or failing that TAG_UNKNOWN. */
void tag_apply(const struct listeners *listeners, struct listener *listener);
/* Whether another instance's connections may look the same. */
bool tag_is_shared(const struct listeners *listeners, const struct listener *listener);
uint8_t tag_read(const struct inet_diag_sockopt *options);

#endif
