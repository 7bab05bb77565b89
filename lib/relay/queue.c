#include "relay/queue.h"

#include <errno.h>
#include <sys/socket.h>

/* Enough that steady traffic allocates nothing, and little enough to keep after a burst. */
constexpr int POOL_MAX_COUNT = 512;
constexpr size_t POOL_MAX_BYTES = (size_t)1024 * 1024;

static struct {
	size_t count, bytes;
	struct buf bufs[POOL_MAX_COUNT];
} pool;

struct buf *queue_tail(struct queue *queue) {
	if (queue->buf.data == nullptr && !queue->buf.failed && pool.count > 0) {
		queue->buf = pool.bufs[--pool.count];
		pool.bytes -= queue->buf.capacity;
	}
	return &queue->buf;
}

int queue_send(struct queue *queue, int fd, int flags) {
	if (queue_size(queue) == 0) {
		return 0;
	}
	ssize_t sent =
		send(fd, queue->buf.data + queue->taken, queue_size(queue), MSG_NOSIGNAL | flags);
	if (sent < 0) {
		return -errno;
	}
	queue->taken += (size_t)sent;
	return 0;
}

void queue_release(struct queue *queue) {
	struct buf *buf = &queue->buf;
	if (buf->data != nullptr && pool.count < POOL_MAX_COUNT &&
	    pool.bytes + buf->capacity <= POOL_MAX_BYTES) {
		buf_clear(buf);
		pool.bytes += buf->capacity;
		pool.bufs[pool.count++] = *buf;
	} else if (buf->data != nullptr) {
		buf_finish(buf);
	}
	*queue = (struct queue){0};
}

void queue_release_if_empty(struct queue *queue) {
	if (queue_size(queue) == 0) {
		queue_release(queue);
	}
}
