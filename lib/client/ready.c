/* The service's end of the notify protocol, as far as READY=1. */
#include "client/lastcall.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "os/fd.h"

int lastcall_ready(void) {
	static const char message[] = "READY=1";
	const char *name = getenv("NOTIFY_SOCKET");
	if (name == nullptr || name[0] == '\0') {
		return 0;
	}
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strlen(name);
	if (name[0] != '/' && name[0] != '@') {
		return -EAFNOSUPPORT;
	}
	if (length > sizeof(address.sun_path)) {
		return -ENAMETOOLONG;
	}
	memcpy(address.sun_path, name, length);
	if (name[0] == '@') {
		address.sun_path[0] = '\0';
	}

	[[gnu::cleanup(fd_close)]] int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
	if (fd < 0 || TEMP_FAILURE_RETRY(sendto(fd, message, sizeof(message) - 1, MSG_NOSIGNAL,
	                                        (struct sockaddr *)&address, size)) < 0) {
		return -errno;
	}
	return 0;
}
