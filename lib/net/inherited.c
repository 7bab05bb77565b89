#include "net/inherited.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "net/diag.h"
#include "net/inet.h"
#include "net/tag.h"
#include "os/fd.h"

static bool matches(const struct address *passed, const struct address *wanted) {
	if (!inet_is_ip(passed) || !inet_is_ip(wanted)) {
		return passed->any.sa_family == wanted->any.sa_family &&
		       strncmp(passed->un.sun_path, wanted->un.sun_path,
		               sizeof(passed->un.sun_path)) == 0;
	}
	/* A unit's bare port number gives [::] for both families, which suits any wildcard. */
	return address_is_wildcard(passed) == address_is_wildcard(wanted) &&
	       inet_overlap(passed, wanted);
}

const struct listener *inherited_find(const struct listeners *listeners,
                                      const struct address *wanted) {
	const struct listener *inherited = listeners->inherited;
	while (inherited != nullptr && !matches(&inherited->row->address, wanted)) {
		inherited = inherited->next;
	}
	return inherited;
}

int inherited_borrow(struct listeners *listeners, const struct listener *inherited,
                     const struct listener_row *model, struct listener **borrowed,
                     struct error *error) {
	struct listener_row row = *model;
	row.kind = LISTENER_BORROWED;
	row.name_hash = inherited->row->name_hash;
	int fd = fcntl(listener_fd(inherited), F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		return error_system(error, errno, "cannot copy the socket that systemd passed");
	}
	return registry_add(listeners, &row, fd, borrowed, error);
}

/* What is not a listening stream socket keeps an empty address, which no `listen` matches. */
static void describe(int fd, struct listener_row *row) {
	struct address address;
	if (socket_get(fd, SOL_SOCKET, SO_ACCEPTCONN) != 1 ||
	    socket_get(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM ||
	    socket_address(fd, &address) < 0) {
		return;
	}
	address.any_family = address.any.sa_family == AF_INET6 && address_is_wildcard(&address) &&
	                     socket_get(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0;
	row->address = address;
	row->name_hash = diag_name_hash(&address);
}

int listeners_inherit(struct listeners *listeners, int fd, struct error *error) {
	[[gnu::cleanup(fd_close)]] int own = fd;
	struct stat file;
	if (fstat(fd, &file) < 0) {
		return error_system(error, errno, "cannot use descriptor %d from LISTEN_FDS", fd);
	}
	struct listener_row row = {
		.kind = LISTENER_INHERITED,
		.instance_id = INSTANCE_ID_NONE,
		.position = POSITION_NONE,
		.tag = TAG_UNKNOWN,
	};
	for (const struct listener *inherited = listeners->inherited; inherited;
	     inherited = inherited->next) {
		/* systemd passes the same sockets to a supervisor that it has restarted. */
		if (inherited->row->socket_id == (uint32_t)file.st_ino) {
			return 0;
		}
		row.line = inherited->row->line + 1;
	}
	if (row.line == SERVICE_LISTEN_MAX) {
		return error_set(error, E2BIG, "LISTEN_FDS passes more than %d sockets",
		                 SERVICE_LISTEN_MAX);
	}
	describe(fd, &row);
	struct listener *inherited = nullptr;
	int result = registry_add(listeners, &row, fd_take(&own), &inherited, error);
	return result < 0 ? error_wrap(error, -result, "descriptor %d from LISTEN_FDS", fd) : 0;
}
