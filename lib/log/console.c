/*
 * The descriptions of stdout and stderr are shared with whoever started us, and with services that
 * inherit them, so O_NONBLOCK must never be set on those.
 */
#include "log/console.h"

#include <fcntl.h>
#include <stdlib.h>
#include <termios.h>

#include "log/journal.h"
#include "log/path.h"
#include "os/fd.h"
#include "os/tty.h"

int console_number(const struct stat *file) {
	for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++) {
		struct stat console;
		if (fstat(number, &console) == 0 && same_file(&console, file)) {
			return number;
		}
	}
	return 0;
}

static int open_anew(int number) {
	int flags = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int fd = open(number == STDOUT_FILENO ? "/proc/self/fd/1" : "/proc/self/fd/2", flags);
	/* After su the terminal is another user's, but this name for it is open to all. */
	return fd < 0 && tcgetsid(number) == getsid(0) ? open("/dev/tty", flags) : fd;
}

static void choose_mode(struct sink *sink, const struct stat *file) {
	int flags = fcntl(sink->console, F_GETFL);
	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
		sink->fd = -1; /* every write fails, as it should */
		return;
	}
	sink->journal = is_journal(sink->console);
	sink->unended |= sink->logger->pipes.found.unended[sink->console - 1] &&
	                 (!S_ISREG(file->st_mode) || file->st_size > 0);
	if (S_ISREG(file->st_mode)) {
		return;
	}
	if (S_ISSOCK(file->st_mode)) {
		sink->mode = SINK_SOCKET;
		return;
	}
	sink->colour = tty_takes_colour(sink->console);
	int fd = open_anew(sink->console);
	if (fd >= 0) {
		sink->fd = fd;
	} else if (S_ISFIFO(file->st_mode) && peek_init(&sink->logger->peek) == 0) {
		sink->mode = SINK_BLOCKING_PIPE;
	} else if (isatty(sink->console) || S_ISFIFO(file->st_mode)) {
		sink->mode = SINK_BLOCKING;
	}
}

static struct sink *open_console(struct logger *logger, int number, const struct stat *file) {
	struct sink **link = &logger->consoles[number - 1];
	if (*link == nullptr && (*link = sink_create(logger, "")) != nullptr) {
		(*link)->console = number;
		sink_attach(*link, number, file);
		choose_mode(*link, file);
	}
	return *link;
}

struct sink *console_sink(struct logger *logger, int number) {
	struct sink **link = &logger->consoles[number - 1];
	if (*link == nullptr) {
		/* One sink for both keeps our lines out of the middle of a service's. */
		struct stat file = {0};
		bool as_stdout =
			fstat(number, &file) == 0 && console_number(&file) == STDOUT_FILENO;
		*link = open_console(logger, as_stdout ? STDOUT_FILENO : number, &file);
	}
	return *link;
}
