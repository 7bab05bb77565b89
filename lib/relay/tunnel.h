/* A connection whose bytes pass unchanged, and the choice between that and HTTP. */
#ifndef RELAY_TUNNEL_H
#define RELAY_TUNNEL_H

#include "relay/connection.h"

void tunnel_read_client(struct connection *connection);
void tunnel_read_backend(struct connection *connection);
/* Passes on an end of file or a reset from either side. */
void tunnel_advance(struct connection *connection);

#endif
