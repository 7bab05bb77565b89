#include "os/fdstore.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "os/fd.h"

/* Keeping the numbers below this free for passing descriptors makes spawning cheap. */
constexpr int STORED_FD_PREFERRED = 64;
constexpr int SPARE_FD_COUNT = 10;
/* Where a service is likely to still have the pipes that it was given. */
constexpr int REGAIN_FD_MAX = 64;

enum fd_state : uint8_t {
	FD_OTHER,
	FD_UNCLAIMED,
	FD_STORED,
};

static enum fd_state *states; /* by number */
static size_t state_count;
static int highest = STORED_FD_MIN;

/* The ends that pipe2 gave are handed out first, as opening others through /proc is slow. */
static struct {
	int stored, ends[2];
} newest_pipe = {-1, {-1, -1}};

static void forget_newest_pipe(void) {
	fd_close(&newest_pipe.ends[0]);
	fd_close(&newest_pipe.ends[1]);
	newest_pipe.stored = -1;
}

static enum fd_state state_of(int fd) {
	return fd > 0 && (size_t)fd < state_count ? states[fd] : FD_OTHER;
}

/* Closes it if there is no memory for that. */
static bool set_state(int fd, enum fd_state state) {
	if ((size_t)fd >= state_count) {
		enum fd_state *grown =
			array_extend(states, &state_count, (size_t)fd * 2, sizeof(*states));
		if (grown == nullptr) {
			close(fd);
			return false;
		}
		states = grown;
	}
	states[fd] = state;
	highest = fd > highest ? fd : highest;
	return true;
}

bool fdstore_holds(int fd) {
	return state_of(fd) != FD_OTHER;
}

int fdstore_highest(void) {
	return highest;
}

void fdstore_make_room(size_t count) {
	struct rlimit limit = {0};
	getrlimit(RLIMIT_NOFILE, &limit);
	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC,
	               (int)(count < limit.rlim_cur ? count : limit.rlim_cur) - 1);
	fd_close(&fd);
}

static int record(struct stored_fd *stored, int fd) {
	struct stat file;
	if (fd < 0 || fstat(fd, &file) < 0) {
		fd_close(&fd);
		return -errno;
	}
	if (!set_state(fd, FD_STORED)) {
		return -ENOMEM;
	}
	struct stored_fd value = {.fd = fd, .inode = (uint32_t)file.st_ino};
	__atomic_store(stored, &value, __ATOMIC_RELEASE);
	return 0;
}

/* The last few stay free, as even a stop has to open files in /proc. */
static int copy_to_low_number(int fd) {
	struct rlimit limit = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	int end = limit.rlim_cur < STORED_FD_PREFERRED ? (int)limit.rlim_cur : STORED_FD_PREFERRED;
	int copy = fcntl(fd, F_DUPFD, STORED_FD_MIN);
	if (copy >= end - SPARE_FD_COUNT) {
		fd_close(&copy);
		errno = EMFILE;
	}
	return copy;
}

int fdstore_add(struct stored_fd *stored, int fd) {
	int moved = fcntl(fd, F_DUPFD, STORED_FD_PREFERRED);
	if (moved < 0) {
		moved = copy_to_low_number(fd);
	}
	fd_close(&fd);
	return record(stored, moved);
}

bool fdstore_has_room(void) {
	struct stored_fd probe = {};
	bool room = fdstore_add(&probe, open("/", O_PATH | O_CLOEXEC)) == 0;
	fdstore_close(&probe);
	return room;
}

void fdstore_close(struct stored_fd *stored) {
	int fd = stored->fd;
	*stored = (struct stored_fd){0};
	if (fd == newest_pipe.stored) {
		forget_newest_pipe();
	}
	if (fdstore_holds(fd)) {
		states[fd] = FD_OTHER;
	}
	if (fd > 0) {
		close(fd);
	}
}

static int reopen(int fd, int flags) {
	static int own_fds = -1;
	if (own_fds < 0) {
		own_fds = open("/proc/self/fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	char name[16];
	snprintf(name, sizeof(name), "%d", fd);
	int opened = own_fds < 0 ? -1 : openat(own_fds, name, O_CLOEXEC | flags);
	return opened < 0 ? -errno : opened;
}

int fdstore_pipe(struct stored_fd *stored) {
	forget_newest_pipe();
	if (pipe2(newest_pipe.ends, O_CLOEXEC) < 0) {
		return -errno;
	}
	int fd = reopen(newest_pipe.ends[0], O_RDWR | O_NONBLOCK);
	int result = fd < 0 ? fd : fdstore_add(stored, fd);
	if (result < 0) {
		forget_newest_pipe();
		return result;
	}
	newest_pipe.stored = stored->fd;
	return 0;
}

static int open_end(const struct stored_fd *stored, int end, int flags) {
	return stored->fd == newest_pipe.stored && newest_pipe.ends[end] >= 0
	               ? fd_take(&newest_pipe.ends[end])
	               : reopen(stored->fd, flags);
}

int fdstore_pipe_writer(const struct stored_fd *stored) {
	return open_end(stored, 1, O_WRONLY);
}

int fdstore_pipe_reader(const struct stored_fd *stored) {
	return open_end(stored, 0, O_RDONLY);
}

void fdstore_inherit(int fd) {
	set_state(fd, FD_UNCLAIMED);
}

bool fdstore_claim(const struct stored_fd *stored) {
	struct stat file;
	return state_of(stored->fd) == FD_UNCLAIMED && fstat(stored->fd, &file) == 0 &&
	       (uint32_t)file.st_ino == stored->inode && set_state(stored->fd, FD_STORED);
}

void fdstore_each_unclaimed(void (*visit)(void *data, int fd), void *data) {
	for (size_t fd = 0; fd < state_count; fd++) {
		if (states[fd] == FD_UNCLAIMED) {
			visit(data, (int)fd);
		}
	}
}

static void close_one(void *data, int fd) {
	fdstore_close(&(struct stored_fd){.fd = fd});
}

void fdstore_close_unclaimed(void) {
	fdstore_each_unclaimed(close_one, nullptr);
}

static bool regain_from_process(struct stored_fd *stored, pid_t pid) {
	for (int number = 1; number < REGAIN_FD_MAX; number++) {
		char path[64];
		struct stat file;
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, number);
		if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode) &&
		    (uint32_t)file.st_ino == stored->inode) {
			int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
			return fd >= 0 && fdstore_add(stored, fd) == 0;
		}
	}
	return false;
}

struct spill_name {
	char text[32];
};

static struct spill_name spill_name(uint32_t inode) {
	struct spill_name name;
	snprintf(name.text, sizeof(name.text), "unread.%u", inode);
	return name;
}

static void copy(int from, int to) {
	char bytes[4096];
	ssize_t size = 0;
	do {
		size = read(from, bytes, sizeof(bytes));
	} while (size > 0 && write(to, bytes, (size_t)size) == size);
}

void fdstore_spill_pipe(int fd, int state_folder) {
	struct stat pipe;
	int unread = 0;
	if (fstat(fd, &pipe) < 0 || !S_ISFIFO(pipe.st_mode) || ioctl(fd, FIONREAD, &unread) < 0 ||
	    unread == 0) {
		return;
	}
	[[gnu::cleanup(fd_close)]]
	int file = openat(state_folder, spill_name((uint32_t)pipe.st_ino).text,
	                  O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (file >= 0) {
		copy(fd, file);
	}
}

static bool regain_from_spill(struct stored_fd *stored, int state_folder) {
	struct spill_name name = spill_name(stored->inode);
	[[gnu::cleanup(fd_close)]] int file = openat(state_folder, name.text, O_RDONLY | O_CLOEXEC);
	struct stored_fd fresh = {0};
	struct stat spill;
	if (file < 0 || fstat(file, &spill) < 0 || fdstore_pipe(&fresh) < 0) {
		return false;
	}
	if (spill.st_size > fcntl(fresh.fd, F_GETPIPE_SZ)) {
		fcntl(fresh.fd, F_SETPIPE_SZ, (int)spill.st_size);
	}
	copy(file, fresh.fd);
	__atomic_store(stored, &fresh, __ATOMIC_RELEASE);
	unlinkat(state_folder, name.text, 0);
	return true;
}

bool fdstore_regain_pipe(struct stored_fd *stored, pid_t pid, int state_folder) {
	if (stored->fd > 0 && ((pid > 0 && regain_from_process(stored, pid)) ||
	                       (state_folder >= 0 && regain_from_spill(stored, state_folder)))) {
		return true;
	}
	*stored = (struct stored_fd){0};
	return false;
}
