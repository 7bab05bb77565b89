/* One attempt to see whether an instance answers. It never blocks, not even to look up a name. */
#ifndef NET_PROBE_H
#define NET_PROBE_H

#include "net/listeners.h"

struct probe;

struct probe_spec {
	enum check_kind kind;       /* CHECK_ACCEPT, CHECK_TCP or CHECK_HTTP */
	const char *target;         /* expanded; nullptr for CHECK_ACCEPT */
	const char *folder;         /* where a relative socket path starts */
	const char *const *headers; /* for http_check_request */
	/* A probe of the instance's own address reaches this instance and no other. */
	uint32_t instance_id;
	uint8_t line;        /* of `listen`, for a target that names no address */
	uint16_t relay_port; /* its $PORT if it listens there, else 0 */
	bool way_unknown;    /* a probe of its own address fails at once */
	/*
	 * Optional. On a socket that instances share, connections are made until this says that the
	 * instance has accepted one. `inode` is of the server's end, or 0 if that cannot be known.
	 */
	bool (*accepted_by_it)(void *data, uint32_t inode);
	/* Called once, from the loop, after the probe is freed. `why` is nullptr on success. */
	void (*done)(void *data, const char *why);
	void *data;
};

/* Whether `why` blames a shortage of our own, which says nothing about the service. */
bool probe_was_skipped(const char *why);

/* A probe has no time limit of its own: the caller cancels it. */
[[nodiscard]] int probe_start(struct probe **probe, struct listeners *listeners,
                              const struct probe_spec *spec, struct error *error);
void probe_cancel(struct probe *probe);

#endif
