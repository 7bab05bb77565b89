/*
 * The relay: takes connections from listeners and carries them to one instance's port.
 *
 * SIGUSR1 begins a drain: each HTTP client is asked to leave with its next response.
 * SIGTERM says that the instance has gone: what is queued is left for its replacement, and the
 * relay ends once it has delivered what the instance sent.
 */
#ifndef RELAY_RELAY_H
#define RELAY_RELAY_H

#include "base/error.h"

struct relay_options {
	bool http;
	uint16_t port;
	int listener_count;
};

#define RELAY_NAME "lastcall-relay"

/* The whole of a process whose argv[0] is RELAY_NAME. Returns the exit code. */
int relay_main(int argc, char **argv);

/* Returns 0 after SIGTERM, or a negative errno if it could not begin. */
[[nodiscard]] int relay_run(const struct relay_options *options, struct error *error);

#endif
