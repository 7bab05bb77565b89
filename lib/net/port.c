#include "net/port.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/hash.h"
#include "net/inet.h"
#include "os/clock.h"
#include "os/fd.h"

#define RANGE_FILE "/proc/sys/net/ipv4/ip_local_port_range"
/* Below this, servers have their usual ports. */
constexpr int PORT_LOWEST = 12000;

struct range {
	unsigned long first, last;
};

/* The ports that the kernel gives to outgoing connections. */
static struct range outgoing_range(void) {
	[[gnu::cleanup(fd_close)]] int fd = open(RANGE_FILE, O_RDONLY | O_CLOEXEC);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	struct range range = {32768, 60999};
	if (fd >= 0 && buf_read(&text, fd, 64) == 0 && text.length > 0) {
		char *end = nullptr;
		range.first = strtoul(text.data, &end, 10);
		range.last = strtoul(end, nullptr, 10);
	}
	return range;
}

/* The service may bind any address, and may not set SO_REUSEADDR. */
static int try_port(struct address everywhere, uint16_t port) {
	inet_set_port(&everywhere, port);
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(&everywhere);
	if (fd < 0) {
		return fd;
	}
	return bind(fd, &everywhere.any, everywhere.length) < 0 ? -errno : port;
}

int port_pick(bool (*promised)(void *data, uint16_t port), void *data, struct error *error) {
	struct range outgoing = outgoing_range();
	/* Last come odd ports among the outgoing ones: connect() uses up the even ones first. */
	const struct range ranges[] = {
		{outgoing.last + 1, UINT16_MAX}, {PORT_LOWEST, outgoing.first - 1}, outgoing};
	struct address everywhere = inet_v4(INADDR_ANY, 0);
	everywhere.any_family = true;
	everywhere = inet_resolve_family(&everywhere);
	/* Starting at random keeps two supervisors from promising the same port. */
	const int64_t seed[] = {clock_now(), getpid()};
	uint64_t start = hash_add(HASH_START, seed, sizeof(seed)) >> 16;
	for (size_t i = 0; i < COUNT_OF(ranges); i++) {
		struct range range = ranges[i];
		uint64_t size = range.first <= range.last ? range.last - range.first + 1 : 0;
		for (uint64_t step = 0; step < size; step++) {
			uint16_t port = (uint16_t)(range.first + (start + step) % size);
			bool inside = port >= outgoing.first && port <= outgoing.last;
			if ((inside && port % 2 == outgoing.first % 2) || promised(data, port)) {
				continue;
			}
			int result = try_port(everywhere, port);
			if (result != -EADDRINUSE && result != -EACCES) {
				return result > 0 ? result
				                  : error_system(error, -result,
				                                 "cannot find a free port");
			}
		}
	}
	return error_set(error, EADDRINUSE, "no port is free for $PORT");
}
