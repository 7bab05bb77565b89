/*
 * Nothing tells us when a connection ends, so while anything drains we look: often at first, and
 * once for all drains. A connection with a listener's own tag is that instance's. Where the tag
 * does not settle it, those that existed when the drain began are waited for.
 */
#include "net/drain.h"

#include <poll.h>
#include <stdlib.h>

#include "base/buf.h"
#include "net/diag.h"
#include "net/inet.h"
#include "net/path.h"
#include "net/registry.h"
#include "net/tag.h"
#include "os/clock.h"
#include "os/loop.h"

constexpr usec_t PAUSE_FIRST_US = 1 * USEC_PER_MS;
constexpr usec_t PAUSE_LAST_US = 50 * USEC_PER_MS;
/* However many connections there are, looking takes at most a tenth of the time. */
constexpr int PAUSE_PER_COST = 9;
constexpr int CENSUS_BUCKETS = 256;

/* One listener of a drain, for the length of one census. */
struct watch {
	struct drain *drain;
	const struct listener_row *row;
	bool exclusive; /* all that looks like its connections is its own, and no more will come */
	struct watch *next;
};

struct counts {
	unsigned waiting, open;
};

struct drain {
	struct list link;
	struct listeners *listeners;
	uint32_t instance_id;
	drain_report *report;
	void *data;
	struct buf early; /* sorted ids of the doubtful connections that were there at the start */
	struct counts counts, reported;
	bool counted, was_reported;
	bool unfenced;
	bool all_relayed;
	const _Atomic uint32_t *relay_connections;
	size_t watch_count;
	struct watch watches[];
};

struct drains {
	struct list all;
	ev_timer timer;
	usec_t pause_us;
};

struct census {
	struct watch *buckets[CENSUS_BUCKETS];
	bool has_v4, has_v6, has_unix;
	bool several_ports;
	uint16_t port;
};

static int compare_ids(const void *a, const void *b) {
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;
	return (left > right) - (left < right);
}

static bool was_there(struct drain *drain, uint32_t id) {
	if (!drain->was_reported) {
		buf_add(&drain->early, &id, sizeof(id));
		return true;
	}
	return drain->early.failed ||
	       (drain->early.length > 0 &&
	        bsearch(&id, drain->early.data, drain->early.length / sizeof(id), sizeof(id),
	                compare_ids) != nullptr);
}

static void tally(struct drain *drain, const struct connection *connection, bool certain) {
	if (certain || was_there(drain, connection->id)) {
		drain->counts.open += connection->state == CONNECTION_ACCEPTED;
		drain->counts.waiting += connection->state != CONNECTION_ACCEPTED;
	}
}

static void visit_tcp(void *data, const struct connection *connection) {
	const struct census *census = data;
	if (connection->state == CONNECTION_CLOSED) {
		return;
	}
	const struct watch *watch = census->buckets[inet_port(&connection->local) % CENSUS_BUCKETS];
	for (; watch != nullptr; watch = watch->next) {
		const struct listener_row *row = watch->row;
		bool tagged = connection->tag != TAG_UNKNOWN && row->tag != TAG_UNKNOWN;
		if ((!tagged || connection->tag == row->tag) &&
		    row->address.any.sa_family == connection->local.any.sa_family &&
		    inet_fit(&row->address, &connection->local) > 0) {
			tally(watch->drain, connection, tagged && watch->exclusive);
		}
	}
}

static void visit_unix(void *data, const struct connection *connection) {
	const struct census *census = data;
	const struct watch *watch = census->buckets[connection->name_hash % CENSUS_BUCKETS];
	for (; watch != nullptr; watch = watch->next) {
		if (inet_is_ip(&watch->row->address) ||
		    watch->row->name_hash != connection->name_hash) {
			continue;
		}
		if (connection->state == CONNECTION_ACCEPTED) {
			tally(watch->drain, connection, watch->exclusive);
		} else if (watch->exclusive) {
			watch->drain->counts.waiting += connection->queued;
		}
	}
}

static bool is_exclusive(const struct listeners *listeners, const struct listener *listener) {
	switch (listener->row->kind) {
	case LISTENER_TCP:
		/* A lost listener cannot be steered, so connections keep coming. */
		return !listener_is_lost(listener) && !tag_is_shared(listeners, listener);
	case LISTENER_PATH:
		return !path_is_wanted(listener);
	default:
		return false;
	}
}

static void add_watch(struct census *census, struct watch *watch) {
	const struct address *address = &watch->row->address;
	uint64_t key = inet_is_ip(address) ? inet_port(address) : watch->row->name_hash;
	watch->next = census->buckets[key % CENSUS_BUCKETS];
	census->buckets[key % CENSUS_BUCKETS] = watch;
	census->has_v4 |= address->any.sa_family == AF_INET;
	census->has_v6 |= address->any.sa_family == AF_INET6;
	census->has_unix |= address->any.sa_family == AF_UNIX;
	if (inet_is_ip(address)) {
		census->several_ports |= census->port != 0 && census->port != inet_port(address);
		census->port = inet_port(address);
	}
}

static void enrol(struct census *census, struct drain *drain) {
	drain->counts = (struct counts){0};
	drain->counted = true;
	drain->unfenced = false;
	const struct listener *own = registry_first(drain->listeners, drain->instance_id);
	for (size_t i = 0; own != nullptr && i < drain->watch_count; own = own->next, i++) {
		if (own->private != nullptr && drain->relay_connections != nullptr) {
			struct pollfd queue = {.fd = listener_fd(own->private), .events = POLLIN};
			drain->counts.waiting += poll(&queue, 1, 0) > 0 && queue.revents == POLLIN;
		}
		if (drain->relay_connections != nullptr &&
		    (drain->all_relayed || own->private != nullptr) && listener_yields(own)) {
			drain->counts.open = *drain->relay_connections;
			continue;
		}
		drain->watches[i] = (struct watch){
			.drain = drain,
			.row = own->row,
			.exclusive = is_exclusive(drain->listeners, own),
		};
		add_watch(census, &drain->watches[i]);
		drain->unfenced |= own->site->fence_failed && own->row->fence == FENCE_NONE;
	}
}

/* Without sock_diag only the queue can be seen, so one connection is assumed to be open. */
static void assume_busy(const struct census *census, int family) {
	for (size_t i = 0; i < CENSUS_BUCKETS; i++) {
		for (const struct watch *watch = census->buckets[i]; watch; watch = watch->next) {
			if (watch->row->address.any.sa_family != family) {
				continue;
			}
			struct drain *drain = watch->drain;
			struct pollfd queue = {.fd = watch->row->stored.fd, .events = POLLIN};
			drain->counts.open += drain->counts.open == 0;
			drain->counts.waiting += watch->exclusive && queue.fd > 0 &&
			                         poll(&queue, 1, 0) > 0 && queue.revents == POLLIN;
			/* What was there at the start is now unknown for good. */
			drain->early.failed |= !drain->was_reported;
		}
	}
}

/* Returns whether some drain seems to have just ended. */
static bool take_census(struct drains *drains) {
	struct census census = {0};
	list_for_each (link, &drains->all) {
		enrol(&census, CONTAINER_OF(link, struct drain, link));
	}
	uint16_t port = census.several_ports ? 0 : census.port;
	if (census.has_v4 && diag_list_tcp(AF_INET, port, visit_tcp, &census) < 0) {
		assume_busy(&census, AF_INET);
	}
	if (census.has_v6 && diag_list_tcp(AF_INET6, port, visit_tcp, &census) < 0) {
		assume_busy(&census, AF_INET6);
	}
	if (census.has_unix && diag_list_unix(visit_unix, &census) < 0) {
		assume_busy(&census, AF_UNIX);
	}
	bool ended = false;
	list_for_each (link, &drains->all) {
		const struct drain *drain = CONTAINER_OF(link, struct drain, link);
		ended |= drain->counts.waiting + drain->counts.open == 0 &&
		         (!drain->was_reported ||
		          drain->reported.waiting + drain->reported.open > 0);
	}
	return ended;
}

static void report_change(struct drain *drain) {
	/* Waiting would only let more clients in: the signal has to come first. */
	struct counts counts = drain->unfenced ? (struct counts){0} : drain->counts;
	if (drain->was_reported && counts.waiting == drain->reported.waiting &&
	    counts.open == drain->reported.open) {
		return;
	}
	if (!drain->was_reported && drain->early.length > 0) {
		qsort(drain->early.data, drain->early.length / sizeof(uint32_t), sizeof(uint32_t),
		      compare_ids);
	}
	drain->was_reported = true;
	drain->reported = counts;
	drain->report(drain->data, counts.waiting, counts.open);
}

static void schedule(struct listeners *listeners, usec_t pause_us) {
	ev_timer *timer = &listeners->drains->timer;
	timer_set(listeners->loop, timer, pause_us);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	struct listeners *listeners = timer->data;
	struct drains *drains = listeners->drains;
	usec_t began = clock_now();
	/* A listing is no snapshot: it can miss a connection that changes state meanwhile. */
	if (take_census(drains)) {
		take_census(drains);
	}
	usec_t least = (clock_now() - began) * PAUSE_PER_COST;
	schedule(listeners, drains->pause_us > least ? drains->pause_us : least);
	drains->pause_us = usec_min(drains->pause_us + drains->pause_us / 4, PAUSE_LAST_US);
	list_for_each (link, &drains->all) {
		struct drain *drain = CONTAINER_OF(link, struct drain, link);
		if (drain->counted) {
			report_change(drain);
		}
	}
}

static bool make_drains(struct listeners *listeners) {
	listeners->drains = calloc(1, sizeof(struct drains));
	if (listeners->drains == nullptr) {
		return false;
	}
	list_init(&listeners->drains->all);
	ev_timer_init(&listeners->drains->timer, on_timer, 0, 0);
	listeners->drains->timer.data = listeners;
	return true;
}

struct drain *drain_start(struct listeners *listeners, uint32_t instance_id, drain_report *report,
                          void *data) {
	size_t count = 0;
	for (const struct listener *own = registry_first(listeners, instance_id); own;
	     own = own->next) {
		count++;
	}
	struct drain *drain = calloc(1, sizeof(*drain) + count * sizeof(struct watch));
	if (drain == nullptr || (listeners->drains == nullptr && !make_drains(listeners))) {
		free(drain);
		return nullptr;
	}
	drain->listeners = listeners;
	drain->instance_id = instance_id;
	drain->report = report;
	drain->data = data;
	drain->watch_count = count;
	list_append(&listeners->drains->all, &drain->link);
	listeners->drains->pause_us = PAUSE_FIRST_US;
	schedule(listeners, 0);
	return drain;
}

void drain_ask_relay(struct drain *drain, const _Atomic uint32_t *connections, bool all) {
	drain->relay_connections = connections;
	drain->all_relayed = all;
}

void drain_stop(struct drain *drain) {
	if (drain == nullptr) {
		return;
	}
	struct listeners *listeners = drain->listeners;
	list_remove(&drain->link);
	buf_finish(&drain->early);
	free(drain);
	if (list_empty(&listeners->drains->all)) {
		ev_timer_stop(listeners->loop, &listeners->drains->timer);
		free(listeners->drains);
		listeners->drains = nullptr;
	}
}
