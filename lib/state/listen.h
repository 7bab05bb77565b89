/* What one instance's listeners do with new connections. */
#ifndef STATE_LISTEN_H
#define STATE_LISTEN_H

enum listen_state {
	LISTEN_CLOSED,   /* there is no listener */
	LISTEN_STANDBY,  /* they queue here, but only while no listener of the address is serving */
	LISTEN_SERVING,  /* it gets its share */
	LISTEN_DRAINING, /* never again; with none serving or on standby, they are refused */
};

#endif
