/* What one instance's listeners do with new connections. */
#ifndef STATE_LISTEN_H
#define STATE_LISTEN_H

enum listen_state {
	LISTEN_CLOSED,   /* there is no listener */
	LISTEN_STANDBY,  /* they queue here, but only while no listener of the address is serving */
	LISTEN_SERVING,  /* it gets its share */
	LISTEN_DRAINING, /* never again; with none serving or on standby, they are refused */
};

/* How connections reach an instance. */
enum way {
	WAY_VERSION_1 = 0, /* its settings say; through a relay only if it has a $PORT */
	WAY_UNKNOWN = 1,   /* it was offered sockets and $PORT, and has taken neither yet */
	WAY_SOCKET = 2,    /* it accepts on the public listeners */
	WAY_NAMESPACE = 3, /* it accepts on private ones, in its relay's network namespace */
	WAY_LOOPBACK = 4,  /* it accepts on private ones, on other loopback ports */
	WAY_PORT = 5,      /* it binds $PORT, and its relay tells HTTP from other protocols */
	WAY_HTTP = 6,
	WAY_TCP = 7,
	WAY_COUNT,
};

#endif
