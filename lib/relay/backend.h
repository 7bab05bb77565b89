/* Connects to the server, from a source address that lends the client no trust. */
#ifndef RELAY_BACKEND_H
#define RELAY_BACKEND_H

#include "config/address.h"
#include "relay/side.h"

struct backend {
	bool ipv6; /* $PORT's family, as it worked last */
	bool down; /* the last attempt was refused */
	void (*went_down)(struct backend *backend);
};

enum origin : uint8_t {
	ORIGIN_LOOPBACK, /* to $PORT */
	ORIGIN_MACHINE,  /* to $PORT, from an address of this machine that is not loopback */
	ORIGIN_CLIENT,   /* to the address that the client reached, from the client's own */
};

struct dial {
	/* Set by the caller. With ORIGIN_CLIENT, a port of 0 keeps the ports of both ends. */
	struct address peer;
	const struct side *client;
	uint16_t port;
	enum origin origin;

	bool pending, ipv6, second_try;
};

/*
 * Gives `side` a socket, or goes on with a pending attempt once that socket is writable. Returns 0
 * if it is connected or pending, -EAGAIN if the system is short of something, -ENETUNREACH if the
 * machine has no address to be the source, or -ECONNREFUSED.
 */
int backend_dial(struct backend *backend, struct dial *dial, struct side *side,
                 struct ev_loop *loop);

#endif
