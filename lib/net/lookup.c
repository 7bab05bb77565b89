#include "net/lookup.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "os/fd.h"
#include "os/thread.h"

/* A lookup cannot be cancelled, so they pile up while the name server is silent. */
constexpr int LOOKUPS_MAX = 256;

struct lookup {
	int fd;
	char text[];
};

static atomic_uint running;

static void *look_up(void *data) {
	struct lookup *lookup = data;
	struct address address;
	struct error error;
	int fd = lookup->fd;
	bool found = address_parse(lookup->text, "/", true, &address, &error) == 0;
	free(lookup);
	if (found) {
		send(fd, &address, sizeof(address), MSG_NOSIGNAL);
	}
	close(fd);
	running--;
	return nullptr;
}

int lookup_start(const char *text) {
	if (running >= LOOKUPS_MAX) {
		return -EAGAIN;
	}
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
		return -errno;
	}
	int result = -ENOMEM;
	size_t size = strlen(text) + 1;
	struct lookup *lookup = malloc(sizeof(*lookup) + size);
	running++;
	if (lookup != nullptr) {
		lookup->fd = ends[1];
		memcpy(lookup->text, text, size);
		result = thread_start(look_up, lookup);
	}
	if (result < 0) {
		running--;
		free(lookup);
		close(ends[0]);
		close(ends[1]);
		return result;
	}
	return ends[0]; // NOLINT(clang-analyzer-unix.Malloc): the thread frees `lookup`.
}

bool lookup_read(int fd, struct address *address) {
	return recv(fd, address, sizeof(*address), 0) == sizeof(*address);
}
