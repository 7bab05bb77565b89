/*
 * The listening sockets, and where new connections go. Each instance (one generation,
 * named by a small number that saved state keeps) has a listener for each of its addresses.
 */
#ifndef NET_LISTENERS_H
#define NET_LISTENERS_H

#include <ev.h>
#include <sys/types.h>

#include "config/service.h"
#include "state/listen.h"

struct listeners;

/* Takes over what saved state names. `state_folder` is negative where nothing is saved. */
[[nodiscard]] int listeners_create(struct listeners **listeners, struct ev_loop *loop,
                                   int state_folder, struct error *error);
/* Leaves stored descriptors and saved state alone. */
void listeners_destroy(struct listeners *listeners);
/* Takes over a socket that systemd passed, for any `listen` that matches it. */
[[nodiscard]] int listeners_inherit(struct listeners *listeners, int fd, struct error *error);

/*
 * Gives the instance a listener for each of the service's addresses, in LISTEN_STANDBY. Those that
 * it has already are kept, with their queues. A Unix socket gets `uid` and `gid` (-1: our own). It
 * fails while another instance that has lost its listener on one of the addresses is not closed.
 */
[[nodiscard]] int listeners_open(struct listeners *listeners, uint32_t instance_id,
                                 const struct service_config *service, uid_t uid, gid_t gid,
                                 struct error *error);
/* Fills `fds` in the order of the `listen` lines, and returns how many. They stay ours. */
size_t listeners_fds(const struct listeners *listeners, uint32_t instance_id,
                     int fds[SERVICE_LISTEN_MAX]);
/* For a wrapped command with no `listen`: every inherited socket, in the order given. */
size_t listeners_inherited_fds(const struct listeners *listeners, int fds[SERVICE_LISTEN_MAX]);

/* Takes effect at the next commit. It does nothing for an instance without listeners. */
void listeners_set_state(struct listeners *listeners, uint32_t instance_id,
                         enum listen_state listen_state);
/* Likewise, in hundredths of a percent of new connections while it serves. 0: an equal part. */
void listeners_set_share(struct listeners *listeners, uint32_t instance_id, unsigned share);
/* Whether all of the service's addresses can be steered, which a share needs. */
bool listeners_can_share(const struct listeners *listeners, const struct service_config *service);
/* Whether the socket with this inode is one of the instance's listeners. */
bool listeners_include(const struct listeners *listeners, uint32_t instance_id, uint32_t inode);
/* Steers, fences and closes. It costs nothing when nothing has changed. */
void listeners_commit(struct listeners *listeners);

/* After recovery: whether the instance had listeners that died with the keeper. */
bool listeners_lost(const struct listeners *listeners, uint32_t instance_id);
/* After recovery: closes the listeners of each instance that `known` denies. */
void listeners_prune(struct listeners *listeners, bool (*known)(void *data, uint32_t instance_id),
                     void *data);

#endif
