/* Tells from a client's first line whether it speaks HTTP/1. */
#ifndef RELAY_SNIFF_H
#define RELAY_SNIFF_H

#include "relay/head.h"

enum protocol {
	PROTOCOL_UNKNOWN, /* more is needed */
	PROTOCOL_HTTP,
	PROTOCOL_OTHER,
};

/*
 * `input` is all that the client has sent, and its first `seen` bytes gave PROTOCOL_UNKNOWN.
 * Whatever a lenient server might take for a request counts as HTTP, and is then refused if it is
 * malformed: copied as bytes, it would carry its forwarding headers past the relay.
 */
enum protocol sniff(struct span input, size_t seen);

#endif
