/* One attempt to see whether an instance answers. It never blocks, not even to look up a name. */
#ifndef NET_PROBE_H
#define NET_PROBE_H

#include "net/listeners.h"

struct probe;

struct probe_spec {
	enum check_kind kind; /* CHECK_ACCEPT, CHECK_TCP or CHECK_HTTP */
	const char *target;   /* expanded; nullptr for CHECK_ACCEPT */
	const char *folder;   /* where a relative socket path starts */
	/* A probe of the instance's own address reaches this owner and no other. */
	uint32_t instance_id;
	uint16_t relay_port; /* its $PORT behind a relay, else 0 */
	/* Called once, from the loop, after the probe has been freed. `why` is nullptr on success.
	 */
	void (*done)(void *data, const char *why);
	void *data;
};

/* A probe has no time limit of its own: the caller cancels it. */
[[nodiscard]] int probe_start(struct probe **probe, struct listeners *listeners,
                              const struct probe_spec *spec, struct error *error);
void probe_cancel(struct probe *probe);

#endif
