/* Hears what a service says of itself: on its notify socket, or on the pipe of `ready = fd`. */
#ifndef SUPERVISOR_NOTIFY_H
#define SUPERVISOR_NOTIFY_H

#include <ev.h>

#include "config/service.h"

struct run;
struct program;

struct notify {
	ev_io socket, pipe;
};

struct notify_name {
	char text[40];
};
struct notify_name notify_name_of(const struct run *run);
bool notify_wanted(const struct service_config *config);
/* NOTIFY_SOCKET and WATCHDOG_USEC, where they apply. */
void notify_add_variables(const struct run *run, struct program *program);
[[nodiscard]] int notify_open(struct run *run, struct error *error);
/* Starts listening on whichever channels the record holds. */
void notify_listen(struct run *run);
/* Takes in what was sent before an exit. */
void notify_drain(struct run *run);

#endif
