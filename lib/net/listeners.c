#include "net/listeners.h"

#include <stdlib.h>

#include "net/inet.h"
#include "net/inherited.h"
#include "net/path.h"
#include "net/registry.h"
#include "net/tag.h"
#include "net/tcp.h"
#include "os/fd.h"
#include "os/loop.h"

/* How soon a site is tried again when the kernel has refused to settle it. */
constexpr usec_t RETRY_US = 250 * USEC_PER_MS;

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	/* Waking the loop is enough: each of its turns has a commit. */
}

int listeners_create(struct listeners **listeners, struct ev_loop *loop, int state_folder,
                     struct error *error) {
	struct listeners *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->loop = loop;
	made->state_folder = state_folder;
	list_init(&made->changed);
	ev_timer_init(&made->retry, on_retry, 0, 0);
	int result = registry_recover(made, error);
	if (result < 0) {
		listeners_destroy(made);
		return result;
	}
	list_for_each (link, &made->changed) {
		tcp_finish_fence(made, CONTAINER_OF(link, struct site, in_changed));
	}
	*listeners = made;
	return 0;
}

void listeners_destroy(struct listeners *listeners) {
	if (listeners != nullptr) {
		ev_timer_stop(listeners->loop, &listeners->retry);
		registry_finish(listeners);
		free(listeners);
	}
}

static int check_not_lost(const struct listeners *listeners, const struct address *address,
                          struct error *error) {
	for (struct site *site = registry_bucket(listeners, address); site; site = site->next) {
		if (!inet_overlap(&site->address, address) &&
		    !address_equal(&site->address, address)) {
			continue;
		}
		site_for_each(listener, site) {
			if (listener_is_lost(listener) &&
			    listener->row->listen_state != LISTEN_CLOSED) {
				return error_set(
					error, EADDRINUSE,
					"an instance from before the supervisor's crash still "
					"has it, and must stop first");
			}
		}
	}
	return 0;
}

static bool is_among(const struct listener *listener, struct listener *const *list, size_t count) {
	for (size_t i = 0; i < count; i++) {
		if (list[i] == listener) {
			return true;
		}
	}
	return false;
}

/* What one call of listeners_open has gathered so far. */
struct opening {
	uint32_t instance_id;
	struct path_options path;
	struct listener *listeners[SERVICE_LISTEN_MAX];
	bool kept[SERVICE_LISTEN_MAX];
	uint8_t count;
};

/* The instance's listener for this address, if it can still be used. */
static struct listener *find_own(const struct listeners *listeners, const struct opening *opening,
                                 const struct address *address) {
	const struct site *site = registry_site(listeners, address);
	for (struct listener *own = registry_first(listeners, opening->instance_id); own;
	     own = own->next) {
		if (own->site == site && own->row->fence == FENCE_NONE &&
		    listener_is_listening(own) &&
		    !is_among(own, opening->listeners, opening->count)) {
			return own;
		}
	}
	return nullptr;
}

static int open_line(struct listeners *listeners, struct opening *opening,
                     const struct address *address, struct error *error) {
	const struct listener *inherited = inherited_find(listeners, address);
	struct listener_row model = {
		.instance_id = opening->instance_id,
		.line = opening->count,
		.listen_state = LISTEN_STANDBY,
		.position = POSITION_NONE,
		.tag = TAG_UNKNOWN,
		.address = inherited != nullptr ? inherited->row->address
	                                        : inet_resolve_family(address),
	};
	int result = check_not_lost(listeners, &model.address, error);
	if (result < 0) {
		return result;
	}
	struct listener *own = find_own(listeners, opening, &model.address);
	struct listener *listener = own;
	if (inherited == nullptr && !inet_is_ip(address)) {
		result = path_open(listeners, &model, &opening->path, &listener, error);
	} else if (own == nullptr) {
		result = inherited != nullptr
		                 ? inherited_borrow(listeners, inherited, &model, &listener, error)
		                 : tcp_open(listeners, &model, &listener, error);
	}
	if (result < 0) {
		return result;
	}
	opening->kept[opening->count] = own != nullptr && listener == own;
	opening->listeners[opening->count++] = listener;
	return 0;
}

int listeners_open(struct listeners *listeners, uint32_t instance_id,
                   const struct service_config *service, uid_t uid, gid_t gid,
                   struct error *error) {
	struct opening opening = {
		.instance_id = instance_id,
		.path = {.uid = uid,
	                 .gid = gid,
	                 .mode = service->shared->listen_mode,
	                 .shared = service->instances > 1},
	};
	/* With its last process gone, a listener that it lost with the keeper is closed. */
	if (listeners_lost(listeners, instance_id)) {
		listeners_set_state(listeners, instance_id, LISTEN_CLOSED);
	}
	int result = service->listen_count > 0
	                     ? registry_reserve_instance(listeners, instance_id, error)
	                     : 0;
	for (size_t line = 0; result == 0 && line < service->listen_count; line++) {
		result = open_line(listeners, &opening, &service->listen[line], error);
		if (result < 0) {
			error_wrap(error, -result, "cannot listen on %s",
			           address_format(&service->listen[line]).text);
		}
	}
	for (uint8_t line = 0; line < opening.count; line++) {
		if (result == 0) {
			registry_assign(listeners, opening.listeners[line], instance_id, line);
		} else if (!opening.kept[line]) {
			registry_abandon(listeners, opening.listeners[line]);
		}
	}
	struct listener *next = nullptr;
	for (struct listener *own = registry_first(listeners, instance_id); own && result == 0;
	     own = next) {
		next = own->next;
		if (!is_among(own, opening.listeners, opening.count)) {
			registry_abandon(listeners, own);
		}
	}
	return result;
}

static size_t collect_fds(const struct listener *listener, int fds[SERVICE_LISTEN_MAX]) {
	size_t count = 0;
	for (; listener != nullptr && count < SERVICE_LISTEN_MAX; listener = listener->next) {
		if (!listener_is_lost(listener)) {
			fds[count++] = listener_fd(listener);
		}
	}
	return count;
}

size_t listeners_fds(const struct listeners *listeners, uint32_t instance_id,
                     int fds[SERVICE_LISTEN_MAX]) {
	return collect_fds(registry_first(listeners, instance_id), fds);
}

size_t listeners_inherited_fds(const struct listeners *listeners, int fds[SERVICE_LISTEN_MAX]) {
	return collect_fds(listeners->inherited, fds);
}

void listeners_set_state(struct listeners *listeners, uint32_t instance_id,
                         enum listen_state listen_state) {
	struct listener *next = nullptr;
	for (struct listener *own = registry_first(listeners, instance_id); own; own = next) {
		next = own->next;
		if (listen_state == LISTEN_CLOSED) {
			registry_abandon(listeners, own);
		} else if (own->row->listen_state != listen_state) {
			own->row->listen_state = (uint8_t)listen_state;
			registry_mark(listeners, own->site);
		}
	}
}

void listeners_set_share(struct listeners *listeners, uint32_t instance_id, unsigned share) {
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (own->share != share) {
			own->share = (uint16_t)share;
			registry_mark(listeners, own->site);
		}
	}
}

bool listeners_can_share(const struct listeners *listeners, const struct service_config *service) {
	for (size_t line = 0; line < service->listen_count; line++) {
		const struct address *address = &service->listen[line];
		if (!inet_is_ip(address) || inherited_find(listeners, address) != nullptr) {
			return false;
		}
	}
	return service->listen_count > 0;
}

bool listeners_include(const struct listeners *listeners, uint32_t instance_id, uint32_t inode) {
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (own->row->socket_id == inode) {
			return true;
		}
	}
	return false;
}

static int settle(struct listeners *listeners, struct site *site) {
	site_for_each(listener, site) {
		if (listener->row->kind == LISTENER_BORROWED &&
		    listener->row->listen_state == LISTEN_CLOSED) {
			registry_remove(listeners, listener);
		}
	}
	return inet_is_ip(&site->address) ? tcp_settle(listeners, site)
	                                  : path_settle(listeners, site);
}

void listeners_commit(struct listeners *listeners) {
	list_for_each_safe (link, &listeners->changed) {
		struct site *site = CONTAINER_OF(link, struct site, in_changed);
		if (settle(listeners, site) == 0) {
			list_remove(link);
		}
		registry_drop_if_empty(listeners, site);
	}
	if (list_empty(&listeners->changed)) {
		ev_timer_stop(listeners->loop, &listeners->retry);
	} else if (!ev_is_active(&listeners->retry)) {
		timer_set(listeners->loop, &listeners->retry, RETRY_US);
	}
}

bool listeners_lost(const struct listeners *listeners, uint32_t instance_id) {
	for (const struct listener *own = registry_first(listeners, instance_id); own;
	     own = own->next) {
		if (listener_is_lost(own)) {
			return true;
		}
	}
	return false;
}

void listeners_prune(struct listeners *listeners, bool (*known)(void *data, uint32_t instance_id),
                     void *data) {
	for (uint32_t instance_id = 0; instance_id < listeners->instance_count; instance_id++) {
		if (listeners->by_instance[instance_id] != nullptr && !known(data, instance_id)) {
			listeners_set_state(listeners, instance_id, LISTEN_CLOSED);
		}
	}
}
