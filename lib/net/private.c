#include "net/private.h"

#include "net/inet.h"
#include "net/namespace.h"
#include "net/registry.h"
#include "os/fd.h"

void private_close(struct listeners *listeners, uint32_t instance_id) {
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		registry_close_private(listeners, own);
	}
}

enum privacy private_kind(const struct listeners *listeners, uint32_t instance_id) {
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (own->private != nullptr) {
			return listener_has_namespace(own) ? PRIVACY_NAMESPACE : PRIVACY_LOOPBACK;
		}
	}
	return PRIVACY_NONE;
}

static bool needs_private(const struct listener *listener, enum privacy privacy) {
	const struct address *address = &listener->row->address;
	return inet_is_ip(address) && (privacy == PRIVACY_NAMESPACE || inet_is_loopback(address));
}

/* Whether those that the last instance left will do. */
static bool can_keep(const struct listeners *listeners, uint32_t instance_id, enum privacy privacy,
                     uint64_t account) {
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (needs_private(own, privacy) &&
		    (own->private == nullptr || own->private->row->name_hash != account ||
		     !listener_is_listening(own->private))) {
			return false;
		}
	}
	return true;
}

static int add(struct listeners *listeners, struct listener *public, int fd, uint64_t account,
               struct error *error) {
	struct listener_row row = {
		.kind = LISTENER_PRIVATE,
		.name_hash = account,
		.file_inode = public->row->socket_id,
		.instance_id = public->row->instance_id,
		.position = POSITION_NONE,
		.address = public->row->address,
	};
	struct address bound;
	if (fd < 0 || socket_address(fd, &bound) < 0) {
		return error_system(error, fd < 0 ? -fd : errno, "cannot make a private listener");
	}
	inet_set_port(&row.address, inet_port(&bound));
	return registry_add(listeners, &row, fd, &public->private, error);
}

static int open_anew(struct listeners *listeners, uint32_t instance_id, bool other_port_will_do,
                     uid_t uid, gid_t gid, uint64_t account, struct error *error) {
	struct listener *publics[SERVICE_LISTEN_MAX];
	struct address addresses[SERVICE_LISTEN_MAX];
	int fds[SERVICE_LISTEN_MAX];
	size_t count = 0;
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (needs_private(own, PRIVACY_NAMESPACE)) {
			publics[count] = own;
			addresses[count++] = own->row->address;
		}
	}
	int made = count > 0 ? namespace_listen(addresses, count, uid, gid, fds) : 0;
	if (made == -EMFILE || made == -ENFILE || made == -ENOMEM || made == -EAGAIN) {
		return error_system(error, -made, "cannot make a network namespace for its relay");
	}
	int result = 0;
	for (size_t i = 0; i < count; i++) {
		if (made == 0 && result < 0) {
			fd_close(&fds[i]);
		} else if (made == 0) {
			result = add(listeners, publics[i], fds[i], account, error);
		} else if (result == 0 && other_port_will_do && inet_is_loopback(&addresses[i])) {
			inet_set_port(&addresses[i], 0);
			result = add(listeners, publics[i], stream_listener(&addresses[i]), account,
			             error);
		}
	}
	return result;
}

int private_open(struct listeners *listeners, uint32_t instance_id, bool other_port_will_do,
                 uid_t uid, gid_t gid, struct error *error) {
	uint64_t account = (uint64_t)uid << 32 | gid;
	enum privacy privacy = private_kind(listeners, instance_id);
	int result = 0;
	if (privacy == PRIVACY_NONE || (privacy == PRIVACY_LOOPBACK && !other_port_will_do) ||
	    !can_keep(listeners, instance_id, privacy, account)) {
		private_close(listeners, instance_id);
		result = open_anew(listeners, instance_id, other_port_will_do, uid, gid, account,
		                   error);
	}
	if (result < 0) {
		private_close(listeners, instance_id);
	}
	return result;
}

size_t private_fds(const struct listeners *listeners, uint32_t instance_id,
                   int fds[SERVICE_LISTEN_MAX]) {
	size_t count = 0;
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (!listener_is_lost(own)) {
			fds[count++] = listener_fd(own->private != nullptr ? own->private : own);
		}
	}
	return count;
}

struct relayed private_relayed(const struct listeners *listeners, uint32_t instance_id, bool all) {
	struct relayed relayed = {.namespace_member = -1};
	for (struct listener *own = registry_first(listeners, instance_id); own; own = own->next) {
		if (listener_is_lost(own) || (own->private == nullptr && !all)) {
			continue;
		}
		if (listener_has_namespace(own)) {
			relayed.namespace_member = listener_fd(own->private);
		} else if (own->private != nullptr) {
			relayed.ports[relayed.count] = inet_port(&own->private->row->address);
		}
		relayed.yielding |= (uint32_t)listener_yields(own) << relayed.count;
		relayed.fds[relayed.count++] = listener_fd(own);
	}
	return relayed;
}
