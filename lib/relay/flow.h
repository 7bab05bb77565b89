/* Moves a connection's bytes between its sockets, and decides when either of them is finished. */
#ifndef RELAY_FLOW_H
#define RELAY_FLOW_H

#include "relay/connection.h"

void flow_read_client(struct connection *connection);
void flow_read_backend(struct connection *connection);
/* Does all that can be done without waiting. Returns false if the connection is over. */
bool flow_advance(struct connection *connection);

/* Connects to the backend, or goes on doing so. A refusal is answered to the client. */
void flow_dial(struct connection *connection);
/* Drops a connection to the backend that has another origin, but not what was to be sent on it. */
void flow_set_origin(struct connection *connection, bool must_be_distrusted);
void flow_close_backend(struct connection *connection);
void flow_fail(struct connection *connection, llhttp_status_t status, const char *fault);
/* Closes the backend, and gives the client time to close too. */
void flow_linger(struct connection *connection);
/* All that the client will ever send has been passed on. */
bool flow_client_has_finished(const struct connection *connection);

/* As splice_between, where that is possible and worth it. */
bool flow_splice_request(struct connection *connection, uint64_t limit, size_t *taken);
bool flow_splice_response(struct connection *connection, uint64_t limit, size_t *taken);

#endif
