/* Tells systemd, or whatever else set NOTIFY_SOCKET, how things stand. */
#ifndef SUPERVISOR_SYSTEMD_H
#define SUPERVISOR_SYSTEMD_H

#include <ev.h>

#include "core/core.h"
#include "os/unix.h"

struct systemd {
	const struct core *core; /* nullptr if no one is listening */
	struct ev_loop *loop;
	int socket;
	struct unix_name name;
	ev_timer watchdog, extend, retry;
	uint64_t status_hash;
	bool ready, stopping; /* have been sent */
};

void systemd_begin(struct systemd *systemd, struct ev_loop *loop, const struct core *core);
void systemd_end(struct systemd *systemd);
/* After the core has run. */
void systemd_update(struct systemd *systemd);
void systemd_reloading(struct systemd *systemd);

#endif
