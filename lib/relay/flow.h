/* Moves a connection's bytes between its sockets, and decides when either of them is finished. */
#ifndef RELAY_FLOW_H
#define RELAY_FLOW_H

#include "relay/connection.h"

void flow_read_client(struct connection *connection);
void flow_read_backend(struct connection *connection);
/* Connects to the backend, or goes on doing so. A refusal is answered to the client. */
void flow_dial(struct connection *connection);
void flow_close_backend(struct connection *connection);
void flow_fail(struct connection *connection, llhttp_status_t status);
/* Does all that can be done without waiting. Returns false if the connection is over. */
bool flow_advance(struct connection *connection);

#endif
