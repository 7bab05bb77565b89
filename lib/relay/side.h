/* One of a connection's two sockets, with its watcher and what is waiting to be sent on it. */
#ifndef RELAY_SIDE_H
#define RELAY_SIDE_H

#include <ev.h>
#include <sys/types.h>

#include "relay/framer.h"
#include "relay/queue.h"

struct side {
	ev_io io; /* its fd is -1 while there is no socket */
	struct queue out;
	bool ended; /* nothing more will be read */
	bool shut;  /* nothing more can be sent */
	bool reset;
	bool bulk;         /* the last read was large */
	uint8_t doublings; /* of the most that is spliced to it at once */
};

static inline bool side_open(const struct side *side) {
	return side->io.fd >= 0;
}

void side_attach(struct side *side, int fd);
/* Keeps `out`, for another socket. */
void side_close(struct side *side, struct ev_loop *loop);
/* Costs nothing if the events are those it had. */
void side_watch(struct side *side, struct ev_loop *loop, int events);

/* What has arrived, valid until the next read of any side. Sets `ended` and `reset`. */
struct span side_read(struct side *side);
/* For the result of another kind of read, with errno. Returns how much came. */
size_t side_note_read(struct side *side, ssize_t result);
/* Sets `shut` and `reset` if the peer has gone. With `ending`, the last packet awaits the FIN. */
void side_flush(struct side *side, bool ending);
/* For the result of another kind of send: 0 or a negative errno. */
void side_note_sent(struct side *side, int result);
/* Sends the end of file, once. */
void side_shut(struct side *side);
void side_reset_on_close(struct side *side, bool reset);

size_t side_unread_bytes(const struct side *side);
size_t side_undelivered_bytes(const struct side *side);
/* After the end: whether it is certain that the peer's program saw nothing of `out`. */
bool side_closed_before_sending(const struct side *side);

#endif
