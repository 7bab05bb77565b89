/* Asks the kernel, through sock_diag, which connections exist. */
#ifndef NET_DIAG_H
#define NET_DIAG_H

#include "config/address.h"

enum connection_state {
	CONNECTION_HALF_OPEN,
	CONNECTION_QUEUED,
	CONNECTION_ACCEPTED,
	CONNECTION_CLOSED,   /* by the server */
	CONNECTION_LISTENER, /* not a connection at all */
};

/* The server's end of a connection. */
struct connection {
	enum connection_state state;
	uint32_t id;    /* stays the same from the handshake on; not quite unique */
	uint32_t inode; /* 0 unless a process holds it */
	struct address local;
	uint8_t tag;        /* TCP */
	uint32_t peer;      /* Unix, from diag_find_peer */
	uint64_t name_hash; /* Unix */
	unsigned queued;    /* a Unix listener */
};

typedef void diag_visit(void *data, const struct connection *connection);

/* All return 0 or a negative errno. With a `port` of 0, every port is listed. */
int diag_list_tcp(int family, uint16_t port, diag_visit *visit, void *data);
int diag_list_listeners(diag_visit *visit, void *data);
int diag_list_unix(diag_visit *visit, void *data);
/*
 * Finds the other end of a TCP connection within this machine; failing that, the listener that
 * would take it; failing that, -ENOENT.
 */
int diag_find(const struct address *server, const struct address *client,
              struct connection *connection);

/* The inode of the other end of a Unix connection, or 0 unless a process holds that. */
int diag_find_peer(uint32_t inode, uint32_t *peer);

/* What `name_hash` is for the connections of a Unix listener with this name. */
uint64_t diag_name_hash(const struct address *name);

#endif
