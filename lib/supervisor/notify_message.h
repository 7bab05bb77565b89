/* One datagram of systemd's notify protocol, from a service. */
#ifndef SUPERVISOR_NOTIFY_MESSAGE_H
#define SUPERVISOR_NOTIFY_MESSAGE_H

#include <sys/types.h>

#include "base/util.h"

constexpr int MESSAGE_BYTES_MAX = 4096;

struct message {
	bool ready, reloading, stopping, watchdog, watchdog_trigger;
	pid_t main_pid;                /* 0: not given */
	usec_t extend_us, watchdog_us; /* 0: not given */
	/* Within the text, and free of control characters; nullptr: not given. */
	const char *status;
};

/* It changes `text`, which ends in NUL. What is unknown or malformed is passed over. */
struct message message_parse(char *text);

#endif
