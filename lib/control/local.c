#include "control/local.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "os/fd.h"

struct local_address {
	struct sockaddr_un un;
	socklen_t length;
	int folder; /* what a long path is reached through, or -1 */
};

static void address_finish(struct local_address *address) {
	fd_close(&address->folder);
}

static int address_init(struct local_address *address, const char *path) {
	*address = (struct local_address){.un.sun_family = AF_UNIX, .folder = -1};
	char *target = address->un.sun_path;
	size_t room = sizeof(address->un.sun_path);
	size_t length = strlen(path);
	const char *name = strrchr(path, '/');
	if (length < room) {
		memcpy(target, path, length + 1);
	} else if (path[0] != '@' && name != NULL && length < PATH_MAX) {
		char folder[PATH_MAX];
		snprintf(folder, sizeof(folder), "%.*s/", (int)(name - path), path);
		address->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (address->folder < 0) {
			return -errno;
		}
		length = (size_t)snprintf(target, room, "/proc/thread-self/fd/%d%s",
		                          address->folder, name);
	}
	if (path[0] == '@') {
		target[0] = '\0';
	}
	address->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
	return length < room ? 0 : -ENAMETOOLONG;
}

int local_connect(const char *path, int flags) {
	CLEANUP(address_finish) struct local_address address;
	int status = address_init(&address, path);
	if (status < 0) {
		return status;
	}
	CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	if (fd < 0 ||
	    TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address.un, address.length)) < 0) {
		return -errno;
	}
	return fd_take(&fd);
}

static int remove_stale(const char *path, struct error *error) {
	struct stat file;
	if (path[0] == '@' || lstat(path, &file) < 0) {
		return 0;
	}
	if (!S_ISSOCK(file.st_mode)) {
		return error_set(error, EEXIST,
		                 "%s exists and is not a socket; remove it or choose another path",
		                 path);
	}
	/* If our own pid listens there, it is a copy that has outlived an exec. */
	CLEANUP(fd_close) int fd = local_connect(path, SOCK_NONBLOCK);
	bool stale = fd == -ECONNREFUSED || (fd >= 0 && local_peer(fd).pid == getpid());
	if (stale && unlink(path) < 0) {
		return error_system(error, errno, "cannot remove the old socket %s", path);
	}
	return 0;
}

static int set_access(const char *path, gid_t group, struct error *error) {
	if (path[0] == '@' || group == (gid_t)-1) {
		return 0;
	}
	if (lchown(path, (uid_t)-1, group) < 0 ||
	    fchmodat(AT_FDCWD, path, 0660, AT_SYMLINK_NOFOLLOW) < 0) {
		return error_system(error, errno, "cannot open %s to group %u", path, group);
	}
	return 0;
}

int local_listen(const char *path, gid_t group, struct error *error) {
	CLEANUP(address_finish) struct local_address address;
	int status = address_init(&address, path);
	if (status == -ENAMETOOLONG) {
		return error_set(error, ENAMETOOLONG,
		                 "a socket's own name may have 80 bytes, and this is longer: %s",
		                 path);
	}
	if (status < 0) {
		return error_system(error, -status, "cannot listen on %s", path);
	}
	status = remove_stale(path, error);
	if (status < 0) {
		return status;
	}

	/* The file takes its mode from the descriptor, so it is never open to others. */
	CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address.un, address.length) < 0) {
		return error_system(error, errno, "cannot listen on %s", path);
	}
	status = listen(fd, SOMAXCONN) < 0 ? error_system(error, errno, "cannot listen on %s", path)
	                                   : set_access(path, group, error);
	if (status < 0) {
		local_remove(path);
		return status;
	}
	return fd_take(&fd);
}

void local_remove(const char *path) {
	if (path[0] != '@') {
		unlink(path);
	}
}

struct ucred local_peer(int fd) {
	struct ucred peer = {.uid = (uid_t)-1, .gid = (gid_t)-1};
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	return peer;
}

static bool peer_in_group(int fd, gid_t group) {
	socklen_t size = 0;
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	gid_t *groups = size > 0 ? malloc(size) : NULL;
	bool found = false;
	if (groups != NULL && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0) {
		for (size_t i = 0; i < size / sizeof(*groups); i++) {
			found = found || groups[i] == group;
		}
	}
	free(groups);
	return found;
}

bool local_peer_allowed(int fd, gid_t group) {
	struct ucred peer = local_peer(fd);
	return peer.uid == 0 || peer.uid == geteuid() ||
	       (group != (gid_t)-1 && (peer.gid == group || peer_in_group(fd, group)));
}
