/* Tells systemd, or whatever else set NOTIFY_SOCKET, how things stand. */
#ifndef SUPERVISOR_SYSTEMD_H
#define SUPERVISOR_SYSTEMD_H

#include <ev.h>

#include "core/core.h"
#include "os/unix.h"

struct message;

struct systemd {
	const struct core *core; /* nullptr if no one is listening */
	struct ev_loop *loop;
	int socket;
	struct unix_name name;
	ev_timer watchdog, extend, retry;
	uint64_t status_hash;
	size_t awaited_service, awaited_slot; /* what held READY back at the last look */
	bool ready, stopping;                 /* have been sent */
	bool command_ready;                   /* the wrapped command has said so */
	bool troubled;                        /* the last STATUS named a service */
};

void systemd_begin(struct systemd *systemd, struct ev_loop *loop, const struct core *core);
/* After the core has run. */
void systemd_update(struct systemd *systemd);
void systemd_reloading(struct systemd *systemd);
/* The installed units keep 2 for a faulty config, and take a stop by SIGKILL for a success. */
int systemd_exit_code(const struct core *core, int code);

/* A wrapped command reports to systemd through us, except where an option has us judge it. */
bool systemd_hears_command(const struct service_config *config);
/* The period of systemd's watchdog if it is for the command to feed, or else 0. */
usec_t systemd_command_watchdog(const struct service_config *config);
void systemd_pass_on(struct systemd *systemd, const struct service_config *config,
                     const struct message *message);

#endif
