/*
 * The bookkeeping behind listeners.h: one saved row for each listener, found by its instance or by
 * its site (its address). All that is not in a row can be rebuilt from the rows and the kernel.
 */
#ifndef NET_REGISTRY_H
#define NET_REGISTRY_H

#include "base/list.h"
#include "net/listeners.h"
#include "os/fdstore.h"
#include "os/table.h"
#include "state/listener.h"

struct listener {
	struct listener_row *row;
	struct site *site;
	struct list in_site;
	struct listener *next; /* of the same instance, by line; or among the spare ones */
	struct list routes;    /* of probes that are steered here */
	struct listener *private;
	uint16_t share; /* of new connections, in hundredths of a percent; 0: an equal part */
};

struct site {
	struct address address;
	struct site *next; /* in its bucket; sites on one port share a bucket */
	struct list listeners;
	struct list in_changed;
	bool fence_failed;
};

struct listeners {
	struct ev_loop *loop;
	int state_folder;
	struct table table; /* opened with the first listener */
	size_t rows_used;
	struct listener *spare; /* each has an unused row */
	struct site **buckets;
	struct listener **by_instance;
	size_t instance_count;
	struct listener *inherited;
	struct listener *unpaired; /* private ones, during recovery */
	struct list changed;       /* sites that the next commit settles */
	ev_timer retry;
	ev_io alarm; /* see registry_watch */
	struct drains *drains;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name being declared.
/* The body may remove `each`, and no other. */
#define site_for_each(each, site)                                                                  \
	for (struct listener *each = site_after(site, &(site)->listeners),                         \
	                     *each##_next = each ? site_after(site, &each->in_site) : nullptr;     \
	     each != nullptr;                                                                      \
	     each = each##_next, each##_next = each ? site_after(site, &each->in_site) : nullptr)
// NOLINTEND(bugprone-macro-parentheses)

static inline struct listener *site_after(const struct site *site, const struct list *link) {
	return link->next == &site->listeners ? nullptr
	                                      : CONTAINER_OF(link->next, struct listener, in_site);
}

static inline int listener_fd(const struct listener *listener) {
	return listener->row->stored.fd;
}

static inline bool listener_is_lost(const struct listener *listener) {
	return listener->row->stored.fd == 0;
}

/* Whether new connections may come to it. */
static inline bool listener_is_open(const struct listener *listener) {
	return listener->row->listen_state == LISTEN_SERVING ||
	       listener->row->listen_state == LISTEN_STANDBY;
}

static inline bool listener_has_namespace(const struct listener *listener) {
	return listener->private != nullptr &&
	       address_equal(&listener->private->row->address, &listener->row->address);
}

/* Whether another instance has the very same socket. */
bool listener_is_shared(const struct listener *listener);
/* Whether new connections should be left to another instance that has the same socket. */
bool listener_yields(const struct listener *listener);
/* False if it is lost, half-made, or was shut down by its server. */
bool listener_is_listening(const struct listener *listener);

/* Reads the saved rows, if there are any, and claims their descriptors. */
[[nodiscard]] int registry_recover(struct listeners *listeners, struct error *error);
void registry_finish(struct listeners *listeners);

/* Saves a listener like `model` around `fd`, which it takes over, on failure too. */
[[nodiscard]] int registry_add(struct listeners *listeners, const struct listener_row *model,
                               int fd, struct listener **added, struct error *error);
/* Closes the descriptor and forgets the listener. Its site stays until registry_drop_if_empty. */
void registry_remove(struct listeners *listeners, struct listener *listener);
void registry_close_private(struct listeners *listeners, struct listener *public);
void registry_drop_if_empty(struct listeners *listeners, struct site *site);

/* The instance's first listener, or nullptr. */
struct listener *registry_first(const struct listeners *listeners, uint32_t instance_id);
/* Makes room for an instance, so that registry_assign cannot fail. */
[[nodiscard]] int registry_reserve_instance(struct listeners *listeners, uint32_t instance_id,
                                            struct error *error);
void registry_assign(struct listeners *listeners, struct listener *listener, uint32_t instance_id,
                     uint8_t line);
/* Marks it closed and takes it from its instance. The next commit removes or parks it. */
void registry_abandon(struct listeners *listeners, struct listener *listener);

/* The first site of the bucket that holds all sites with this port or path. */
struct site *registry_bucket(const struct listeners *listeners, const struct address *address);
struct site *registry_site(const struct listeners *listeners, const struct address *address);
void registry_mark(struct listeners *listeners, struct site *site);

/*
 * Marks the site when the server shuts the listener down, which reorders the group, and with
 * `parked` also when a connection arrives.
 */
int registry_watch(struct listeners *listeners, struct listener *listener, bool parked);

#endif
