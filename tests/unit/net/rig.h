/* What the tests of lib/net share: a state folder, a loop, real clients, and calls made to fail. */
#ifndef TESTS_NET_RIG_H
#define TESTS_NET_RIG_H

#include <errno.h>
#include <unistd.h>

#include "net/listeners.h"
#include "unit/check.h"

constexpr int NOBODY = -1;
constexpr int REFUSED = -2;

extern struct rig {
	char folder[64];
	int state_folder;
	struct ev_loop *loop;
	struct listeners *listeners;
	struct error error;
	struct service_config service;
	struct address addresses[4];
} rig;

extern struct faults {
	int socket_option; /* setting this SOL_SOCKET option fails */
	bool no_sock_diag, no_ipv6;
	int calls_to_live; /* SIGKILL comes before or after this many changes to sockets or files */
} faults;

/* Starts afresh, with a service that listens on `host` and a free port, or on a path. */
void rig_start(const char *host);
void rig_finish(void);
/* Ends the supervisor's life; the keeper's descriptors stay. */
void rig_crash(void);
void rig_recover(void);
bool has_ipv6(void);
struct address address_of(const char *host, uint16_t port);
uint16_t rig_port(void);
uint32_t random_below(uint32_t limit);

int try_open(uint32_t instance_id);
/* Opens the instance's listeners if need be, sets their state and commits. */
void listen_state(uint32_t instance_id, enum listen_state listen_state);
int fd_of(uint32_t instance_id);
int stored_sockets(void);

/* A connected socket, or -1 if it was refused. */
int dial(const struct address *address);
/* Accepts from whichever stored listener has a connection, and returns that listener. */
int accept_anywhere(int *connection);
/* The listener that a new connection reaches, or REFUSED. */
int landing(const struct address *address);
/* Runs the loop as the supervisor does, until `*flag` is set or `seconds` have passed. */
bool run_until(const bool *flag, double seconds);

#endif
