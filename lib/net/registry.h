/*
 * The bookkeeping behind listeners.h: one saved row for each listener, found by its owner or by
 * its site (its address). All that is not in a row can be rebuilt from the rows and the kernel.
 */
#ifndef NET_REGISTRY_H
#define NET_REGISTRY_H

#include "base/list.h"
#include "net/listeners.h"
#include "os/fdstore.h"
#include "os/table.h"

constexpr uint32_t INSTANCE_ID_NONE = UINT32_MAX;
constexpr int POSITION_NONE = UINT16_MAX;

enum listener_kind {
	LISTENER_UNUSED,
	LISTENER_TCP,       /* a member of its site's SO_REUSEPORT group */
	LISTENER_PATH,      /* a Unix socket; several listeners may be copies of one */
	LISTENER_INHERITED, /* what systemd passed; it has no owner */
	LISTENER_BORROWED,  /* an owner's copy of an offer */
	LISTENER_KIND_COUNT,
};

enum fence {
	FENCE_NONE,
	FENCE_BEGUN,
	FENCE_DONE,
};

/* Stored as it is: a change is a new STATE_VERSION. */
struct listener_row {
	struct stored_fd stored; /* zeroed once it has been lost with the keeper */
	uint64_t name_hash;      /* Unix: of the name that its connections show */
	uint64_t file_inode;     /* Unix: of its file, once that is ready */
	uint32_t socket_id;      /* the socket's inode; copies have the same */
	uint32_t instance_id;
	uint16_t position; /* its index in the kernel's group */
	uint8_t kind, listen_state, fence;
	uint8_t tag;  /* see tag.h */
	uint8_t line; /* which `listen` line, or which offer */
	uint8_t unused;
	struct address address;
};

struct listener {
	struct listener_row *row;
	struct site *site;
	struct list in_site;
	struct listener *next; /* of the same owner, by line; or among the spare ones */
	struct list routes;    /* of probes that are steered here */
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
	struct listener *offers;
	struct list changed; /* sites that the next commit settles */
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
void registry_drop_if_empty(struct listeners *listeners, struct site *site);

/* The owner's first listener, or nullptr. */
struct listener *registry_owned(const struct listeners *listeners, uint32_t instance_id);
/* Makes room for an owner, so that registry_assign cannot fail. */
[[nodiscard]] int registry_reserve_instance(struct listeners *listeners, uint32_t instance_id,
                                            struct error *error);
void registry_assign(struct listeners *listeners, struct listener *listener, uint32_t instance_id,
                     uint8_t line);
/* Closes its door and takes it from its owner. The next commit removes or parks it. */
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
