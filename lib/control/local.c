#include "control/local.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "os/fd.h"
#include "os/unix.h"

int local_connect(const char *path, int flags) {
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
	return fd < 0 || unix_connect(fd, path) < 0 ? -errno : fd_take(&fd);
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
	[[gnu::cleanup(fd_close)]] int fd = local_connect(path, SOCK_NONBLOCK);
	bool stale = fd == -ECONNREFUSED || (fd >= 0 && unix_peer(fd).pid == getpid());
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
	int status = remove_stale(path, error);
	if (status < 0) {
		return status;
	}
	/* The file takes its mode from the descriptor, so it is never open to others. */
	[[gnu::cleanup(fd_close)]] int fd =
		socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 || unix_bind(fd, path) < 0) {
		return errno == ENAMETOOLONG
		               ? error_set(error, errno,
		                           "a socket's own name may have 80 bytes, and this is "
		                           "longer: %s",
		                           path)
		               : error_system(error, errno, "cannot listen on %s", path);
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

static bool peer_in_group(int fd, gid_t group) {
	socklen_t size = 0;
	getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
	gid_t *groups = size > 0 ? malloc(size) : nullptr;
	bool found = false;
	if (groups != nullptr && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0) {
		for (size_t i = 0; i < size / sizeof(*groups); i++) {
			found = found || groups[i] == group;
		}
	}
	free(groups);
	return found;
}

bool local_peer_allowed(int fd, gid_t group) {
	struct ucred peer = unix_peer(fd);
	return peer.uid == 0 || peer.uid == geteuid() ||
	       (group != (gid_t)-1 && (peer.gid == group || peer_in_group(fd, group)));
}
