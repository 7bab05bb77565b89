#include "log/terminal.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/array.h"
#include "os/fd.h"
#include "os/loop.h"

/* More than a terminal buffers. Each read gives 4 KiB at most. */
constexpr int READS_MAX = 32;

struct terminal {
	struct ev_io io; /* on the master, or on the pipe while that is full */
	struct capture *capture;
	int slave; /* with none open, the master would be readable for ever */
};

static int open_slave(int master) {
	char path[32];
	int code = ptsname_r(master, path, sizeof(path));
	int fd = code == 0 ? open(path, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
	return fd >= 0 ? fd : code != 0 ? -code : -errno;
}

/* The master is in the row after the pipe's. */
static int master_of(const struct capture *capture) {
	return capture_row(capture)[1].pipe.fd;
}

int terminal_open_slave(const struct capture *capture) {
	return open_slave(master_of(capture));
}

static void set_up(int slave, uid_t uid) {
	struct termios modes;
	if (tcgetattr(slave, &modes) == 0) {
		modes.c_oflag &= ~(tcflag_t)OPOST;
		tcsetattr(slave, TCSANOW, &modes);
	}
	struct winsize size = {0};
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_col == 0) {
		size = (struct winsize){.ws_row = 24, .ws_col = 80};
	}
	ioctl(slave, TIOCSWINSZ, &size);
	/* Unlike a pipe it has a name, so only the service's user may open it. */
	fchmod(slave, S_IRUSR | S_IWUSR);
	(void)!fchown(slave, uid, (gid_t)-1);
}

int terminal_create(struct output_row *row, uid_t uid, struct error *error) {
	[[gnu::cleanup(fd_close)]] int master =
		open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	[[gnu::cleanup(fd_close)]] int slave =
		master >= 0 && unlockpt(master) == 0 ? open_slave(master) : -errno;
	int result = slave < 0 ? slave : fdstore_add(&row[1].pipe, fd_take(&master));
	if (result < 0) {
		return error_system(error, -result, "cannot make a terminal for `tty = yes`");
	}
	set_up(slave, uid);
	row->has_terminal = true;
	return 0;
}

static struct terminal *terminal_of(const struct capture *capture) {
	const struct pipe_table *pipes = &capture_logger(capture)->pipes;
	return capture->row < pipes->terminal_count ? pipes->terminals[capture->row] : nullptr;
}

void terminal_drain(struct capture *capture) {
	const struct output_row *row = capture_row(capture);
	for (int reads = 0; row->has_terminal && reads < READS_MAX; reads++) {
		if (splice(master_of(capture), nullptr, row->pipe.fd, nullptr, PIPE_BUF,
		           SPLICE_F_NONBLOCK) <= 0) {
			break;
		}
	}
}

static void watch(struct terminal *terminal) {
	struct ev_loop *loop = capture_logger(terminal->capture)->loop;
	struct pollfd pipe = {.fd = capture_row(terminal->capture)->pipe.fd, .events = POLLOUT};
	bool full = poll(&pipe, 1, 0) == 0;
	int fd = full ? pipe.fd : master_of(terminal->capture);
	if (fd != terminal->io.fd || !ev_is_active(&terminal->io)) {
		ev_io_stop(loop, &terminal->io);
		ev_io_set(&terminal->io, fd, full ? EV_WRITE : EV_READ);
		ev_io_start(loop, &terminal->io);
	}
}

static void on_ready(struct ev_loop *loop, struct ev_io *io, int events) {
	struct terminal *terminal = CONTAINER_OF(io, struct terminal, io);
	terminal_drain(terminal->capture);
	watch(terminal);
}

int terminal_attach(struct capture *capture) {
	if (!capture_row(capture)->has_terminal) {
		return 0;
	}
	struct pipe_table *pipes = &capture_logger(capture)->pipes;
	if (capture->row >= pipes->terminal_count) {
		struct terminal **grown = array_extend(pipes->terminals, &pipes->terminal_count,
		                                       pipes->capture_count, sizeof(void *));
		if (grown == nullptr) {
			return -ENOMEM;
		}
		pipes->terminals = grown;
	}
	struct terminal *terminal = malloc(sizeof(*terminal));
	int slave = terminal != nullptr ? terminal_open_slave(capture) : -ENOMEM;
	if (slave < 0) {
		free(terminal);
		return slave;
	}
	*terminal = (struct terminal){.capture = capture, .slave = slave};
	ev_init(&terminal->io, on_ready);
	pipes->terminals[capture->row] = terminal;
	watch(terminal);
	return 0;
}

void terminal_detach(struct capture *capture) {
	struct terminal *terminal = terminal_of(capture);
	if (terminal != nullptr) {
		struct logger *logger = capture_logger(capture);
		logger->pipes.terminals[capture->row] = nullptr;
		ev_io_stop(logger->loop, &terminal->io);
		close(terminal->slave);
		free(terminal);
	}
}

void terminal_pause(struct capture *capture, bool paused) {
	struct terminal *terminal = terminal_of(capture);
	if (terminal == nullptr) {
		return;
	}
	tcflow(terminal->slave, paused ? TCOOFF : TCOON);
	if (paused) {
		ev_io_stop(capture_logger(capture)->loop, &terminal->io);
	} else {
		watch(terminal);
	}
}

void terminal_break_lines(char *bytes, size_t size, bool mid_line) {
	for (size_t at = 0; at < size; at++) {
		if (bytes[at] != '\r') {
			mid_line = bytes[at] != '\n';
			continue;
		}
		bool before_break =
			at + 1 < size && (bytes[at + 1] == '\n' || bytes[at + 1] == '\r');
		if (mid_line && !before_break) {
			bytes[at] = '\n';
			mid_line = false;
		}
	}
}
