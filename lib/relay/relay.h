/*
 * The relay: takes connections from listeners and carries them to one instance.
 *
 * SIGUSR1 begins a drain: each HTTP client is asked to leave with its next response.
 * SIGUSR2 says that `paused` has changed in the shared memory.
 * SIGTERM says that the instance has gone: what is queued is left for its replacement, and the
 * relay ends once it has delivered what the instance sent.
 */
#ifndef RELAY_RELAY_H
#define RELAY_RELAY_H

#include "config/service.h"
#include "relay/shared.h"

#define RELAY_NAME "lastcall-relay"

enum relay_mode {
	RELAY_HTTP,   /* to $PORT, which speaks HTTP/1 */
	RELAY_TCP,    /* to $PORT, as bytes */
	RELAY_AUTO,   /* to $PORT, as either */
	RELAY_SOCKET, /* to the private listeners that the server was passed */
	RELAY_MODE_COUNT,
};

extern const char *const relay_mode_names[RELAY_MODE_COUNT];

struct relay_options {
	enum relay_mode mode;
	int listener_count;
	uint16_t ports[SERVICE_LISTEN_MAX]; /* for each listener; 0 in a network namespace */
	struct relay_shared *memory;
	struct buf trusted; /* of struct cidr */
	usec_t grace_us;    /* from SIGTERM until it resets what is left */
};

/* The whole of a process whose argv[0] is RELAY_NAME. Returns the exit code. */
int relay_main(int argc, char **argv);

/* Returns 0 after SIGTERM, or a negative errno if it could not begin. */
[[nodiscard]] int relay_run(const struct relay_options *options, struct error *error);

#endif
