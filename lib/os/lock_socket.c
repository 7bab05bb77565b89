#include "os/lock_socket.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/unix.h"

constexpr int BACKLOG = 64;
constexpr int ANSWER_WITHIN_MS = 2000;

struct lock {
	char name[40];
	int fd;
};

static struct lock lock_for(const char *key) {
	struct stat root = {};
	struct stat pids = {};
	stat("/", &root);
	stat("/proc/self/ns/pid", &pids);
	uint64_t scope[] = {geteuid(), pids.st_ino, root.st_dev, root.st_ino};
	struct lock lock = {.fd = -1};
	snprintf(lock.name, sizeof(lock.name), "@lastcall.lock/%016" PRIx64,
	         hash_add(hash_text(key), scope, sizeof(scope)));
	return lock;
}

static void claim_if_named(void *data, int fd) {
	struct lock *lock = data;
	struct sockaddr_un address = {};
	struct stat file;
	if (lock->fd < 0 &&
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address) - 1}) == 0 &&
	    address.sun_family == AF_UNIX && strcmp(address.sun_path + 1, lock->name + 1) == 0 &&
	    fstat(fd, &file) == 0 &&
	    fdstore_claim(&(struct stored_fd){fd, (uint32_t)file.st_ino})) {
		lock->fd = fd;
	}
}

int lock_socket_listen(const char *key) {
	struct lock lock = lock_for(key);
	fdstore_each_unclaimed(claim_if_named, &lock);
	if (lock.fd < 0) {
		[[gnu::cleanup(fd_close)]] int fd =
			socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		struct stored_fd stored;
		if (fd < 0 || unix_bind(fd, lock.name) < 0 ||
		    fdstore_add(&stored, fd_take(&fd)) < 0) {
			return -1;
		}
		lock.fd = stored.fd;
	}
	/* An inherited one too, so that peers see our pid. */
	listen(lock.fd, BACKLOG);
	return lock.fd;
}

void lock_socket_answer(int listener) {
	for (int i = 0; i < BACKLOG; i++) {
		[[gnu::cleanup(fd_close)]] int fd =
			accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
		if (fd < 0) {
			break;
		}
		send(fd, &(char){LOCK_SOCKET_BUSY}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	}
}

int lock_socket_connect(const char *key) {
	/* It does not wait for room in the queue, or another user could keep us here. */
	[[gnu::cleanup(fd_close)]] int fd =
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0) {
		return -errno;
	}
	bool ours = unix_connect(fd, lock_for(key).name) == 0 && unix_peer(fd).uid == geteuid();
	return ours && fcntl(fd, F_SETFL, 0) == 0 ? fd_take(&fd) : -ECONNREFUSED;
}

bool lock_socket_exists(const char *key) {
	[[gnu::cleanup(fd_close)]] int fd = lock_socket_connect(key);
	return fd >= 0;
}

bool lock_socket_wake(const char *key) {
	[[gnu::cleanup(fd_close)]] int fd = lock_socket_connect(key);
	char answer[sizeof(int)];
	return fd >= 0 && poll(&(struct pollfd){fd, POLLIN, 0}, 1, ANSWER_WITHIN_MS) > 0 &&
	       recv(fd, answer, sizeof(answer), 0) == sizeof(LOCK_SOCKET_BUSY);
}
