/* What one instance's listeners do with new connections. */
#ifndef CORE_DOOR_H
#define CORE_DOOR_H

enum door {
	DOOR_CLOSED,   /* there is no listener */
	DOOR_STANDBY,  /* they queue here, but only while no listener of the address is serving */
	DOOR_SERVING,  /* it gets its share */
	DOOR_DRAINING, /* never again; with none serving or on standby, they are refused */
};

#endif
