#include "net/registry.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/array.h"
#include "base/hash.h"
#include "net/inet.h"
#include "os/fd.h"
#include "os/loop.h"

#define TABLE_NAME "listeners"
constexpr int ROW_LIMIT = 131072;
constexpr int BUCKET_COUNT = 512;

bool listener_is_listening(const struct listener *listener) {
	if (listener_is_lost(listener)) {
		return false;
	}
	if (listener->row->kind != LISTENER_PATH) {
		return socket_get(listener_fd(listener), SOL_SOCKET, SO_ACCEPTCONN) == 1;
	}
	/* A Unix socket still claims to accept after a shutdown. */
	struct pollfd state = {.fd = listener_fd(listener), .events = POLLRDHUP};
	return poll(&state, 1, 0) <= 0;
}

static bool has_copy(const struct listener *listener, bool serving) {
	site_for_each(other, listener->site) {
		if (other != listener && other->row->socket_id == listener->row->socket_id &&
		    (serving ? other->row->listen_state == LISTEN_SERVING
		             : other->row->listen_state != LISTEN_CLOSED)) {
			return true;
		}
	}
	return false;
}

bool listener_is_shared(const struct listener *listener) {
	return listener->row->kind != LISTENER_TCP && has_copy(listener, false);
}

bool listener_yields(const struct listener *listener) {
	return listener->row->kind != LISTENER_TCP &&
	       listener->row->listen_state != LISTEN_SERVING && has_copy(listener, true);
}

static struct site **bucket_of(const struct listeners *listeners, const struct address *address) {
	uint64_t key = inet_is_ip(address) ? inet_port(address) : hash_text(address->un.sun_path);
	return &listeners->buckets[key % BUCKET_COUNT];
}

struct site *registry_bucket(const struct listeners *listeners, const struct address *address) {
	return listeners->buckets != nullptr ? *bucket_of(listeners, address) : nullptr;
}

struct site *registry_site(const struct listeners *listeners, const struct address *address) {
	struct site *site = registry_bucket(listeners, address);
	while (site != nullptr && !address_equal(&site->address, address)) {
		site = site->next;
	}
	return site;
}

void registry_mark(struct listeners *listeners, struct site *site) {
	if (site != nullptr && !list_linked(&site->in_changed)) {
		list_append(&listeners->changed, &site->in_changed);
	}
}

static struct site *make_site(struct listeners *listeners, const struct address *address) {
	if (listeners->buckets == nullptr) {
		listeners->buckets = calloc(BUCKET_COUNT, sizeof(struct site *));
	}
	struct site *site = listeners->buckets != nullptr ? calloc(1, sizeof(*site)) : nullptr;
	if (site != nullptr) {
		site->address = *address;
		list_init(&site->listeners);
		site->next = *bucket_of(listeners, address);
		*bucket_of(listeners, address) = site;
	}
	return site;
}

void registry_drop_if_empty(struct listeners *listeners, struct site *site) {
	if (list_empty(&site->listeners)) {
		struct site **link = bucket_of(listeners, &site->address);
		while (*link != site) {
			link = &(*link)->next;
		}
		*link = site->next;
		list_remove(&site->in_changed);
		free(site);
	}
}

struct listener *registry_first(const struct listeners *listeners, uint32_t instance_id) {
	return instance_id < listeners->instance_count ? listeners->by_instance[instance_id]
	                                               : nullptr;
}

int registry_reserve_instance(struct listeners *listeners, uint32_t instance_id,
                              struct error *error) {
	if (instance_id >= INSTANCE_ID_LIMIT) {
		return error_set(error, EINVAL,
		                 "there are too many instances to give each a listener");
	}
	if (instance_id >= listeners->instance_count) {
		struct listener **grown =
			array_extend(listeners->by_instance, &listeners->instance_count,
		                     (size_t)instance_id * 2 + 2, sizeof(void *));
		if (grown == nullptr) {
			return error_no_memory(error);
		}
		listeners->by_instance = grown;
	}
	return 0;
}

static struct listener **chain_of(struct listeners *listeners, const struct listener_row *row) {
	if (row->kind == LISTENER_INHERITED) {
		return &listeners->inherited;
	}
	return row->instance_id != INSTANCE_ID_NONE && row->kind != LISTENER_PRIVATE
	               ? &listeners->by_instance[row->instance_id]
	               : nullptr;
}

static void chain(struct listeners *listeners, struct listener *listener) {
	struct listener **link = chain_of(listeners, listener->row);
	if (link != nullptr) {
		while (*link != nullptr && (*link)->row->line <= listener->row->line) {
			link = &(*link)->next;
		}
		listener->next = *link;
		*link = listener;
	}
}

static void unchain(struct listeners *listeners, struct listener *listener) {
	struct listener **link = chain_of(listeners, listener->row);
	if (link != nullptr) {
		while (*link != listener) {
			link = &(*link)->next;
		}
		*link = listener->next;
	}
	listener->next = nullptr;
	while (list_shift(&listener->routes) != nullptr) {
	}
}

static void save_instance_id(struct listeners *listeners, struct listener *listener,
                             uint32_t instance_id, uint8_t line, enum listen_state listen_state) {
	struct listener_row row = *listener->row;
	row.instance_id = instance_id;
	row.line = line;
	row.listen_state = (uint8_t)listen_state;
	unchain(listeners, listener);
	table_write(&listeners->table, listener->row, &row, sizeof(row));
	chain(listeners, listener);
	registry_mark(listeners, listener->site);
}

void registry_assign(struct listeners *listeners, struct listener *listener, uint32_t instance_id,
                     uint8_t line) {
	save_instance_id(listeners, listener, instance_id, line, LISTEN_STANDBY);
}

void registry_close_private(struct listeners *listeners, struct listener *public) {
	if (public->private != nullptr) {
		registry_remove(listeners, public->private);
		public->private = nullptr;
	}
}

void registry_abandon(struct listeners *listeners, struct listener *listener) {
	registry_close_private(listeners, listener);
	listener->share = 0;
	save_instance_id(listeners, listener, INSTANCE_ID_NONE, 0, LISTEN_CLOSED);
}

static void on_alarm(struct ev_loop *loop, ev_io *alarm, int events) {
	io_revive(loop, alarm, events);
	struct listeners *listeners = CONTAINER_OF(alarm, struct listeners, alarm);
	struct epoll_event seen[32];
	int count = epoll_wait(alarm->fd, seen, COUNT_OF(seen), 0);
	for (int i = 0; i < count; i++) {
		registry_mark(listeners, ((struct listener *)seen[i].data.ptr)->site);
	}
}

/* libev cannot wait for a hang-up alone, and would wake us for every connection. */
int registry_watch(struct listeners *listeners, struct listener *listener, bool parked) {
	if (!ev_is_active(&listeners->alarm)) {
		int fd = epoll_create1(EPOLL_CLOEXEC);
		if (fd < 0) {
			return -errno;
		}
		ev_io_init(&listeners->alarm, on_alarm, fd, EV_READ);
		ev_io_start(listeners->loop, &listeners->alarm);
	}
	struct epoll_event wanted = {EPOLLET | EPOLLRDHUP | (parked ? EPOLLIN : 0), {listener}};
	int result = epoll_ctl(listeners->alarm.fd, EPOLL_CTL_ADD, listener_fd(listener), &wanted);
	if (result < 0 && errno == EEXIST) {
		result = epoll_ctl(listeners->alarm.fd, EPOLL_CTL_MOD, listener_fd(listener),
		                   &wanted);
	}
	return result < 0 ? -errno : 0;
}

static int open_table(struct listeners *listeners, struct error *error) {
	return listeners->table.head != nullptr
	               ? 0
	               : table_open(&listeners->table, listeners->state_folder, TABLE_NAME,
	                            sizeof(struct listener_row), ROW_LIMIT, error);
}

static void make_spare(struct listeners *listeners, struct listener *listener) {
	*listener = (struct listener){.row = listener->row, .next = listeners->spare};
	list_init(&listener->routes);
	listeners->spare = listener;
}

/* Puts the table's next row first among the spare ones. */
static int take_row(struct listeners *listeners, struct error *error) {
	int result = open_table(listeners, error);
	if (result == 0) {
		result = table_reserve(&listeners->table, listeners->rows_used + 1, error);
	}
	if (result < 0) {
		return result;
	}
	struct listener *listener = calloc(1, sizeof(*listener));
	if (listener == nullptr) {
		return error_no_memory(error);
	}
	listener->row = table_row(&listeners->table, listeners->rows_used++);
	make_spare(listeners, listener);
	return 0;
}

/* Saves `row` in the first spare listener, and makes that known to its site and its instance. */
static int enter(struct listeners *listeners, const struct listener_row *row,
                 struct listener **entered, struct error *error) {
	struct listener *listener = listeners->spare;
	if (row->kind != LISTENER_INHERITED && row->kind != LISTENER_PRIVATE) {
		struct site *site = registry_site(listeners, &row->address);
		site = site != nullptr ? site : make_site(listeners, &row->address);
		if (site == nullptr) {
			return error_no_memory(error);
		}
		listener->site = site;
		list_append(&site->listeners, &listener->in_site);
		registry_mark(listeners, site);
	}
	listeners->spare = listener->next;
	listener->next = nullptr;
	table_write(&listeners->table, listener->row, row, sizeof(*row));
	chain(listeners, listener);
	*entered = listener;
	return 0;
}

int registry_add(struct listeners *listeners, const struct listener_row *model, int fd,
                 struct listener **added, struct error *error) {
	struct listener_row row = *model;
	int result = fdstore_add(&row.stored, fd);
	if (result < 0) {
		return error_system(error, -result, "cannot keep its socket");
	}
	row.socket_id = row.stored.inode;
	result = listeners->spare != nullptr ? 0 : take_row(listeners, error);
	if (result == 0) {
		result = enter(listeners, &row, added, error);
	}
	if (result < 0) {
		fdstore_close(&row.stored);
	}
	return result;
}

void registry_remove(struct listeners *listeners, struct listener *listener) {
	struct stored_fd stored = listener->row->stored;
	if (listener->row->kind == LISTENER_TCP && stored.fd > 0 &&
	    ev_is_active(&listeners->alarm)) {
		epoll_ctl(listeners->alarm.fd, EPOLL_CTL_DEL, stored.fd, nullptr);
	}
	unchain(listeners, listener);
	list_remove(&listener->in_site);
	listener->row->kind = LISTENER_UNUSED;
	fdstore_close(&stored);
	make_spare(listeners, listener);
}

static bool row_is_sound(const struct listener_row *row) {
	const struct address *address = &row->address;
	bool named = inet_is_ip(address) ||
	             memchr(address->un.sun_path, '\0', sizeof(address->un.sun_path)) != nullptr;
	bool fits = ((row->kind != LISTENER_TCP && row->kind != LISTENER_PRIVATE) ||
	             inet_is_ip(address)) &&
	            (row->kind != LISTENER_PATH || address->un.sun_path[0] == '/');
	return row->kind < LISTENER_KIND_COUNT && row->listen_state <= LISTEN_DRAINING &&
	       row->fence <= FENCE_DONE && row->line < SERVICE_LISTEN_MAX &&
	       (row->instance_id < INSTANCE_ID_LIMIT || row->instance_id == INSTANCE_ID_NONE) &&
	       address->length <= sizeof(address->un) && fits &&
	       (named || row->kind == LISTENER_INHERITED);
}

static int recover_row(struct listeners *listeners, struct error *error) {
	struct listener_row row = *listeners->spare->row;
	if (row.kind == LISTENER_UNUSED) {
		return 0;
	}
	if (!row_is_sound(&row)) {
		return error_set(error, EBADMSG, "state file \"%s\": it is damaged", TABLE_NAME);
	}
	if (!fdstore_claim(&row.stored)) {
		row.stored = (struct stored_fd){0};
		if (row.kind == LISTENER_INHERITED || row.kind == LISTENER_PRIVATE) {
			listeners->spare->row->kind = LISTENER_UNUSED;
			return 0;
		}
	}
	struct listener *listener = nullptr;
	int result = row.instance_id == INSTANCE_ID_NONE
	                     ? 0
	                     : registry_reserve_instance(listeners, row.instance_id, error);
	if (result == 0) {
		result = enter(listeners, &row, &listener, error);
	}
	if (listener != nullptr && row.kind == LISTENER_PRIVATE) {
		listener->next = listeners->unpaired;
		listeners->unpaired = listener;
	}
	if (listener != nullptr && row.kind == LISTENER_TCP && row.stored.fd > 0) {
		/* Failing that, a shutdown is noticed at the site's next change. */
		registry_watch(listeners, listener, row.listen_state == LISTEN_CLOSED);
	}
	return result;
}

static void pair_private_ones(struct listeners *listeners) {
	while (listeners->unpaired != nullptr) {
		struct listener *private = listeners->unpaired;
		listeners->unpaired = private->next;
		private->next = nullptr;
		struct listener *public = registry_first(listeners, private->row->instance_id);
		while (public != nullptr && (public->row->socket_id != private->row->file_inode ||
		                             public->private != nullptr)) {
			public = public->next;
		}
		if (public != nullptr) {
			public->private = private;
		} else {
			registry_remove(listeners, private);
		}
	}
}

int registry_recover(struct listeners *listeners, struct error *error) {
	if (listeners->state_folder < 0 ||
	    (faccessat(listeners->state_folder, TABLE_NAME, F_OK, 0) < 0 && errno == ENOENT)) {
		return 0;
	}
	int result = open_table(listeners, error);
	while (result == 0 && listeners->rows_used < listeners->table.row_count) {
		result = take_row(listeners, error);
		if (result == 0) {
			result = recover_row(listeners, error);
		}
	}
	if (result == 0) {
		pair_private_ones(listeners);
	}
	return result;
}

static void free_chain(struct listener *listener) {
	while (listener != nullptr) {
		struct listener *next = listener->next;
		free(listener);
		listener = next;
	}
}

void registry_finish(struct listeners *listeners) {
	for (size_t i = 0; listeners->buckets != nullptr && i < BUCKET_COUNT; i++) {
		while (listeners->buckets[i] != nullptr) {
			struct site *site = listeners->buckets[i];
			listeners->buckets[i] = site->next;
			site_for_each(listener, site) {
				while (list_shift(&listener->routes) != nullptr) {
				}
				free(listener->private);
				free(listener);
			}
			free(site);
		}
	}
	free_chain(listeners->inherited);
	free_chain(listeners->unpaired);
	free_chain(listeners->spare);
	free(listeners->buckets);
	free(listeners->by_instance);
	if (ev_is_active(&listeners->alarm)) {
		ev_io_stop(listeners->loop, &listeners->alarm);
		close(listeners->alarm.fd);
	}
	table_close(&listeners->table);
}
