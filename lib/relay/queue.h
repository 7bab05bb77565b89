/* Bytes on their way to a socket. An empty queue holds no memory: buffers are pooled. */
#ifndef RELAY_QUEUE_H
#define RELAY_QUEUE_H

#include "base/buf.h"

struct queue {
	struct buf buf;
	/* From the front. These stay until queue_release, so that they can be sent again. */
	size_t taken;
};

static inline size_t queue_size(const struct queue *queue) {
	return queue->buf.length - queue->taken;
}

/* The buffer to add to. */
struct buf *queue_tail(struct queue *queue);
/* Sends what the socket has room for. Returns 0 or a negative errno. */
int queue_send(struct queue *queue, int fd, int flags);
/* Drops the contents. */
void queue_release(struct queue *queue);
void queue_release_if_empty(struct queue *queue);

#endif
