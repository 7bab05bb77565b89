/* A connection on which the relay is an HTTP proxy, in front of $PORT. */
#ifndef RELAY_PROXY_H
#define RELAY_PROXY_H

#include "relay/connection.h"

void proxy_read_client(struct connection *connection);
/* For bytes that have been read from the client. */
void proxy_take_input(struct connection *connection, struct span input);
void proxy_pass_early_bytes(struct connection *connection);
void proxy_read_backend(struct connection *connection);
/* Counts the exchange once it has a status, and logs the cause if the relay ended it. */
void proxy_note_outcome(struct connection *connection);
/* Whether the end of file follows what is queued for the client at once. */
bool proxy_is_ending(const struct connection *connection);
/* Returns true if it has moved on to the next request. */
bool proxy_end_exchange(struct connection *connection);

#endif
