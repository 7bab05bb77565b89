#include "relay/queue.h"

#include <errno.h>
#include <sys/socket.h>

/* Enough that steady traffic allocates nothing, and little enough to keep after a burst. */
constexpr int STOCK_MAX_COUNT = 1024;
constexpr size_t STOCK_MAX_BYTES = (size_t)1024 * 1024;

static struct {
	size_t count, bytes;
	struct buf bufs[STOCK_MAX_COUNT];
} stock;

struct buf *queue_tail(struct queue *queue) {
	if (queue->buf.data == nullptr && !queue->buf.failed && stock.count > 0) {
		queue->buf = stock.bufs[--stock.count];
		stock.bytes -= queue->buf.capacity;
	}
	return &queue->buf;
}

int queue_send(struct queue *queue, int fd) {
	if (queue_size(queue) == 0) {
		return 0;
	}
	ssize_t sent = send(fd, queue->buf.data + queue->taken, queue_size(queue), MSG_NOSIGNAL);
	if (sent < 0) {
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	}
	queue->taken += (size_t)sent;
	return 0;
}

void queue_release(struct queue *queue) {
	struct buf *buf = &queue->buf;
	if (buf->data != nullptr && stock.count < STOCK_MAX_COUNT &&
	    stock.bytes + buf->capacity <= STOCK_MAX_BYTES) {
		buf_clear(buf);
		stock.bytes += buf->capacity;
		stock.bufs[stock.count++] = *buf;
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
