#include "supervisor/inherit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"
#include "net/listeners.h"
#include "os/fdstore.h"
#include "os/tree.h"
#include "supervisor/supervisor.h"

static int count_passed(void) {
	const char *pid = getenv("LISTEN_PID");
	const char *count = getenv("LISTEN_FDS");
	int64_t number = 0;
	struct error ignored;
	bool ours = pid != nullptr && count != nullptr &&
	            parse_number(pid, getpid(), getpid(), &number, &ignored) == 0;
	return ours && parse_number(count, 1, INT16_MAX, &number, &ignored) == 0 ? (int)number : 0;
}

static void close_from(void *first, int fd, int folder_fd) {
	if (fd >= *(const int *)first && fd != folder_fd) {
		close(fd);
	}
}

static void keep_after_exec(void *data, int fd, int folder_fd) {
	const struct handover *handover = data;
	if (fd == handover->lock || fd == handover->client) {
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	} else if (fd >= STORED_FD_MIN && fd != folder_fd) {
		fdstore_inherit(fd);
	}
}

/* With no `listen` to use them for, a wrapper leaves passed sockets where they are. */
static bool passes_on(const struct supervisor *supervisor) {
	return supervisor->mode.transparent && supervisor->options.config != nullptr &&
	       supervisor->options.config->services[0]->listen_count == 0;
}

void inherit_descriptors(struct supervisor *supervisor) {
	if (supervisor->handover.happened) {
		for_each_number_in("/proc/self/fd", keep_after_exec, &supervisor->handover);
		supervisor->passed = passes_on(supervisor) ? count_passed() : 0;
		return;
	}
	/* Or a file of ours would get the number of a closed stdout. */
	for (int fd = 0; fd < FIRST_PASSED_FD; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) {
			break;
		}
	}
	supervisor->passed = count_passed();
	int first_stray = FIRST_PASSED_FD + supervisor->passed;
	if (!supervisor->mode.transparent && syscall(SYS_close_range, first_stray, ~0U, 0) < 0) {
		for_each_number_in("/proc/self/fd", close_from, &first_stray);
	}
	for (int fd = FIRST_PASSED_FD; !passes_on(supervisor) && fd < first_stray; fd++) {
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
}

int inherit_sockets(struct supervisor *supervisor, struct error *error) {
	int result = 0;
	for (int i = 0; result == 0 && i < supervisor->passed && !passes_on(supervisor); i++) {
		result = listeners_inherit(supervisor->listeners, FIRST_PASSED_FD + i, error);
	}
	return result;
}
