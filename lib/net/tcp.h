/* TCP listeners: joining a site's group, and steering, fencing and leaving it. */
#ifndef NET_TCP_H
#define NET_TCP_H

#include "net/registry.h"

/* Makes a listener like `model`, or hands out a parked one. */
[[nodiscard]] int tcp_open(struct listeners *listeners, const struct listener_row *model,
                           struct listener **opened, struct error *error);
/* Makes the kernel agree with the listen states. After a negative errno it should be called again.
 */
int tcp_settle(struct listeners *listeners, struct site *site);
/* Completes a fence that a dead supervisor had begun. */
void tcp_finish_fence(struct listeners *listeners, struct site *site);

#endif
