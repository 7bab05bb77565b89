/* lastcall-relay: the supervisor runs one in front of each instance with handoff = http or tcp. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "relay/relay.h"

constexpr int LISTENERS_MAX = 65536;

static int read_options(int argc, char **argv, struct relay_options *options, struct error *error) {
	const char *listeners = getenv("LISTEN_FDS");
	if (argc != 3 || (strcmp(argv[1], "http") != 0 && strcmp(argv[1], "tcp") != 0) ||
	    listeners == nullptr) {
		return error_set(
			error, EINVAL,
			"usage: LISTEN_FDS=N lastcall-relay http|tcp PORT\n"
			"lastcall runs this itself for a service with handoff = http or tcp.");
	}
	int64_t port = 0;
	int64_t count = 0;
	if (parse_number(argv[2], 1, UINT16_MAX, &port, error) < 0) {
		return error_wrap(error, EINVAL, "PORT");
	}
	if (parse_number(listeners, 1, LISTENERS_MAX, &count, error) < 0) {
		return error_wrap(error, EINVAL, "LISTEN_FDS");
	}
	*options = (struct relay_options){
		.http = strcmp(argv[1], "http") == 0,
		.port = (uint16_t)port,
		.listener_count = (int)count,
	};
	return 0;
}

int relay_main(int argc, char **argv) {
	/* Whoever reads stderr may have gone. */
	signal(SIGPIPE, SIG_IGN);

	struct relay_options options;
	struct error error;
	enum result result = RESULT_OK;
	if (read_options(argc, argv, &options, &error) < 0) {
		result = RESULT_USAGE;
	} else if (relay_run(&options, &error) < 0) {
		result = RESULT_FAILED;
	}
	if (result != RESULT_OK) {
		fprintf(stderr, "lastcall-relay: %s\n", error.text);
	}
	return (int)result;
}
