#include "relay/side.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "relay/splice.h"

constexpr int READ_MAX_BYTES = 32768;

void side_attach(struct side *side, int fd) {
	ev_io_set(&side->io, fd, 0);
}

void side_close(struct side *side, struct ev_loop *loop) {
	if (side_open(side)) {
		ev_io_stop(loop, &side->io);
		close(side->io.fd);
		ev_io_set(&side->io, -1, 0);
	}
	side->ended = side->shut = side->reset = false;
}

void side_watch(struct side *side, struct ev_loop *loop, int events) {
	if (!side_open(side) || (side->io.events & (EV_READ | EV_WRITE)) == events) {
		return;
	}
	ev_io_stop(loop, &side->io);
	ev_io_set(&side->io, side->io.fd, events);
	if (events != 0) {
		ev_io_start(loop, &side->io);
	}
}

size_t side_note_read(struct side *side, ssize_t result) {
	if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR)) {
		side->ended = true;
		side->reset |= result < 0;
	}
	side->bulk = result >= (ssize_t)SPLICE_MIN_BYTES;
	return result > 0 ? (size_t)result : 0;
}

struct span side_read(struct side *side) {
	static char bytes[READ_MAX_BYTES];
	return (struct span){bytes,
	                     side_note_read(side, recv(side->io.fd, bytes, sizeof(bytes), 0))};
}

void side_note_sent(struct side *side, int result) {
	if (result < 0 && result != -EAGAIN && result != -EINTR) {
		side->shut = true;
		side->reset |= result != -EPIPE;
	}
}

void side_flush(struct side *side, bool ending) {
	if (!side->shut) {
		side_note_sent(side, queue_send(&side->out, side->io.fd, ending ? MSG_MORE : 0));
	}
}

void side_shut(struct side *side) {
	if (!side->shut) {
		shutdown(side->io.fd, SHUT_WR);
		side->shut = true;
	}
}

void side_reset_on_close(struct side *side, bool reset) {
	struct linger linger = {.l_onoff = reset};
	setsockopt(side->io.fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static size_t count_bytes(const struct side *side, unsigned long which) {
	int count = 0;
	return ioctl(side->io.fd, which, &count) == 0 ? (size_t)count : 0;
}

size_t side_unread_bytes(const struct side *side) {
	return count_bytes(side, SIOCINQ);
}

size_t side_undelivered_bytes(const struct side *side) {
	return count_bytes(side, SIOCOUTQ);
}

/*
 * A FIN acknowledges all that came before it. So if the peer closed in order, acknowledged none of
 * our bytes and then answered them with a reset, they reached a socket that no program had.
 * A reset alone proves nothing: a program can read, act, and then abort.
 */
bool side_closed_before_sending(const struct side *side) {
	struct tcp_info info;
	socklen_t size = sizeof(info);
	return side->out.taken == 0 ||
	       (!side->reset && getsockopt(side->io.fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
	        info.tcpi_state == TCP_CLOSE && side_undelivered_bytes(side) >= side->out.taken);
}
