/* How a wrapper differs from a supervisor with a config, as properties that are decided once. */
#ifndef SUPERVISOR_MODE_H
#define SUPERVISOR_MODE_H

#include "config/config.h"

struct mode {
	/*
	 * The command runs as if we were not there. It has our session, terminal, descriptors and
	 * ignored signals; signals to us go to it; its exit status is ours.
	 */
	bool transparent;
	bool quiet;          /* it logs only what the command's exit status cannot say */
	bool reloadable;     /* there is a config file to read again */
	bool many_services;  /* set-up that pays off only at scale is worth its time */
	bool default_socket; /* it has a control socket even if none is named */
	bool keeper;         /* a keeper holds its descriptors if it dies */
};

/* `config` is nullptr if there is only saved state. `init`: we are PID 1. */
static inline struct mode mode_of(const struct config *config, bool init) {
	bool wrapper = config != nullptr && config->path == nullptr;
	return (struct mode){
		.transparent = wrapper,
		.quiet = wrapper,
		.reloadable = !wrapper,
		.many_services = !wrapper,
		.default_socket = !wrapper || init,
		/* PID 1's death ends everything, and a wrapped command has nothing to be held. */
		.keeper = !wrapper && !init,
	};
}

#endif
