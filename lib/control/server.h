/* The control socket: it reads one request from each client, carries it out and answers. */
#ifndef CONTROL_SERVER_H
#define CONTROL_SERVER_H

#include <ev.h>
#include <sys/types.h>

#include "core/host.h"
#include "core/request.h"
#include "log/log.h"

struct control;

/* What only the supervisor can do. */
struct control_ops {
	/*
	 * Rereads the config. `text` gets the difference, or the faults. With RESULT_OK and a
	 * request, the core has that request; with none, it is a dry run.
	 */
	enum result (*reload)(void *data, struct request *request, struct buf *text);
	/*
	 * Returns 0 if the new binary is being tried. Then either control_reexec_failed follows, or
	 * control_hand_over and the exec.
	 */
	int (*reexec)(void *data, struct error *error);
};

struct control_spec {
	struct ev_loop *loop;
	struct core *core; /* the supervisor runs it before the loop next sleeps */
	struct logger *logger;
	const char *path; /* not copied; with a leading @, an abstract name */
	gid_t group;      /* may use it besides the owner; -1: none */
	const struct control_ops *ops;
	void *data;
};

/* The caller holds the state's lock, so a socket file that nothing answers on is replaced. */
[[nodiscard]] int control_create(struct control **control, const struct control_spec *spec,
                                 struct error *error);
/* Removes the socket, and sends what it can of the last answers without blocking. */
void control_destroy(struct control *control);
/* Listens anew, on `path`. Its clients stay. */
[[nodiscard]] int control_rebind(struct control *control, const char *path, struct error *error);
/* Passes an event to its subscribers. */
void control_publish(struct control *control, const struct event *event);

void control_reexec_failed(struct control *control, const char *why);
/*
 * Tells other clients that their work goes on without them, and returns the connection of the one
 * that asked for `reexec` (or -1), which stays the server's. control_reexec_failed may still
 * follow.
 */
int control_hand_over(struct control *control);
/* In the new binary: answers that client and closes the connection. `fault` may be nullptr. */
void control_reexec_done(int fd, const char *fault);

#endif
