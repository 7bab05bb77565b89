#include "relay/backend.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* With no listener, a socket that is given the very port it asks for connects to itself. */
static bool reached_itself(int fd, uint16_t port) {
	union address own = {0};
	socklen_t size = sizeof(own);
	return getsockname(fd, &own.any, &size) == 0 && own.v4.sin_port == htons(port);
}

static int connect_loopback(int fd, bool ipv6, uint16_t port) {
	union address to = {.v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
	if (!ipv6) {
		to.v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
	}
	int result = connect(fd, &to.any, sizeof(to));
	/* On loopback the answer is usually there already, and asking again fetches it. */
	if (result < 0 && (errno == EINPROGRESS || errno == EINTR)) {
		result = connect(fd, &to.any, sizeof(to));
	}
	if (result < 0 && errno != EISCONN) {
		return errno == EINPROGRESS || errno == EINTR ? -EALREADY : -errno;
	}
	return reached_itself(fd, port) ? -ECONNREFUSED : 0;
}

static int attempt(struct side *side, bool ipv6, uint16_t port) {
	if (!side_open(side)) {
		int fd = socket(ipv6 ? AF_INET6 : AF_INET,
		                SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (fd < 0) {
			return -errno;
		}
		side_attach(side, fd);
	}
	return connect_loopback(side->io.fd, ipv6, port);
}

/* EADDRNOTAVAIL is a lack of ports, or for IPv6 more likely a host without ::1. */
static bool is_shortage(int code, bool ipv6) {
	return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS ||
	       code == EAGAIN || (code == EADDRNOTAVAIL && !ipv6);
}

int backend_dial(struct backend *backend, struct dial *dial, struct side *side,
                 struct ev_loop *loop) {
	if (!side_open(side)) {
		*dial = (struct dial){.ipv6 = backend->ipv6};
	}
	for (;;) {
		int result = attempt(side, dial->ipv6, backend->port);
		dial->pending = result == -EALREADY;
		if (result == 0) {
			backend->ipv6 = dial->ipv6;
			backend->down = false;
		}
		if (result == 0 || dial->pending) {
			return 0;
		}
		side_close(side, loop);
		if (is_shortage(-result, dial->ipv6)) {
			return -EAGAIN;
		}
		if (dial->second_try) {
			break;
		}
		*dial = (struct dial){.ipv6 = !dial->ipv6, .second_try = true};
	}
	if (!backend->down) {
		backend->down = true;
		backend->went_down(backend);
	}
	return -ECONNREFUSED;
}
