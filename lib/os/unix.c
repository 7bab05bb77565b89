#include "os/unix.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "os/fd.h"

int unix_name_init(struct unix_name *name, const char *text) {
	*name = (struct unix_name){.un.sun_family = AF_UNIX, .folder = -1};
	char *target = name->un.sun_path;
	size_t room = sizeof(name->un.sun_path);
	size_t length = strlen(text);
	const char *last = strrchr(text, '/');
	if (length < room) {
		memcpy(target, text, length + 1);
	} else if (text[0] != '@' && last != nullptr && length < PATH_MAX) {
		char folder[PATH_MAX];
		snprintf(folder, sizeof(folder), "%.*s/", (int)(last - text), text);
		name->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (name->folder < 0) {
			return -errno;
		}
		length = (size_t)snprintf(target, room, "/proc/thread-self/fd/%d%s", name->folder,
		                          last);
	}
	if (text[0] == '@') {
		target[0] = '\0';
	}
	name->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
	return length < room ? 0 : -(errno = ENAMETOOLONG);
}

void unix_name_finish(struct unix_name *name) {
	fd_close(&name->folder);
}

int unix_bind(int fd, const char *text) {
	[[gnu::cleanup(unix_name_finish)]] struct unix_name name;
	return unix_name_init(&name, text) < 0 || bind(fd, &name.any, name.length) < 0 ? -errno : 0;
}

int unix_connect(int fd, const char *text) {
	[[gnu::cleanup(unix_name_finish)]] struct unix_name name;
	return unix_name_init(&name, text) < 0 ||
	                       TEMP_FAILURE_RETRY(connect(fd, &name.any, name.length)) < 0
	               ? -errno
	               : 0;
}

struct ucred unix_peer(int fd) {
	struct ucred peer = {.uid = (uid_t)-1, .gid = (gid_t)-1};
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return peer;
}
