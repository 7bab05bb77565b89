#include "relay/splice.h"

#include <fcntl.h>

#include "os/fd.h"

/* What a slow receiver may leave in its queue grows with what it has taken without a pause. */
constexpr size_t BATCH_FIRST_BYTES = 65536;
constexpr int BATCH_DOUBLINGS = 4;

/* Empty between calls, so one serves all connections. */
static int ends[2] = {-1, -1};

static bool open_pipe(void) {
	if (ends[0] < 0 && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0) {
		fcntl(ends[0], F_SETPIPE_SZ, (int)(BATCH_FIRST_BYTES << BATCH_DOUBLINGS) / 2);
	}
	return ends[0] >= 0;
}

static void queue_remainder(struct side *to, size_t size) {
	struct buf *tail = queue_tail(&to->out);
	char *room = buf_reserve(tail, size);
	if (room != nullptr && read(ends[0], room, size) == (ssize_t)size) {
		buf_commit(tail, size);
	} else {
		tail->failed = true;
		fd_close(&ends[0]);
		fd_close(&ends[1]);
	}
}

bool splice_between(struct side *from, struct side *to, uint64_t limit, size_t *taken) {
	static bool unsupported;
	if (unsupported || !side_open(to) || to->shut || !open_pipe()) {
		return false;
	}
	size_t batch = BATCH_FIRST_BYTES << to->doublings;
	ssize_t got = splice(from->io.fd, nullptr, ends[1], nullptr,
	                     limit < batch ? (size_t)limit : batch, SPLICE_F_NONBLOCK);
	unsupported = got < 0 && (errno == EINVAL || errno == ENOSYS);
	/* splice also stops short at urgent data, which recv passes by. */
	if (unsupported || got == 0 || (got < 0 && errno == EAGAIN)) {
		return false;
	}
	*taken = side_note_read(from, got);
	if (*taken == 0) {
		return true;
	}
	ssize_t sent = splice(ends[0], nullptr, to->io.fd, nullptr, *taken, SPLICE_F_NONBLOCK);
	side_note_sent(to, sent < 0 ? -errno : 0);
	if (sent < got) {
		queue_remainder(to, *taken - (sent > 0 ? (size_t)sent : 0));
		to->doublings = 0;
	} else if (to->doublings < BATCH_DOUBLINGS) {
		to->doublings++;
	}
	return true;
}
