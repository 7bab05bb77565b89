#include "os/held.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/array.h"
#include "os/fd.h"

/* Keeping the numbers below this free for passing descriptors makes spawning cheap. */
constexpr int HELD_FD_PREFERRED = 64;
/* Where a service is likely to still have the pipes that it was given. */
constexpr int REGAIN_FD_MAX = 64;

static bool *unclaimed;
static size_t unclaimed_count;
static int highest = HELD_FD_MIN;

int held_highest(void) {
	return highest;
}

void held_make_room(size_t count) {
	struct rlimit limit = {0};
	getrlimit(RLIMIT_NOFILE, &limit);
	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC,
	               (int)(count < limit.rlim_cur ? count : limit.rlim_cur) - 1);
	fd_close(&fd);
}

static int record(struct held *held, int fd) {
	struct stat file;
	if (fd < 0 || fstat(fd, &file) < 0) {
		fd_close(&fd);
		return -errno;
	}
	highest = fd > highest ? fd : highest;
	struct held value = {.fd = fd, .inode = (uint32_t)file.st_ino};
	__atomic_store(held, &value, __ATOMIC_RELEASE);
	return 0;
}

int held_adopt(struct held *held, int fd) {
	int moved = fcntl(fd, F_DUPFD, HELD_FD_PREFERRED);
	if (moved < 0) {
		moved = fcntl(fd, F_DUPFD, HELD_FD_MIN);
	}
	fd_close(&fd);
	return record(held, moved);
}

void held_close(struct held *held) {
	int fd = held->fd;
	*held = (struct held){0};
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
	int opened = own_fds < 0 ? -1 : openat(own_fds, name, O_RDWR | O_CLOEXEC | flags);
	return opened < 0 ? -errno : opened;
}

int held_pipe(struct held *held) {
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0) {
		return -errno;
	}
	close(ends[1]);
	int fd = reopen(ends[0], O_NONBLOCK);
	close(ends[0]);
	return fd < 0 ? fd : held_adopt(held, fd);
}

int held_pipe_writer(const struct held *held) {
	return reopen(held->fd, 0);
}

void held_inherit(int fd) {
	if ((size_t)fd >= unclaimed_count) {
		bool *grown =
			array_extend(unclaimed, &unclaimed_count, (size_t)fd * 2, sizeof(bool));
		if (grown == nullptr) {
			close(fd);
			return;
		}
		unclaimed = grown;
	}
	unclaimed[fd] = true;
	highest = fd > highest ? fd : highest;
}

bool held_claim(const struct held *held) {
	struct stat file;
	if (held->fd <= 0 || (size_t)held->fd >= unclaimed_count || !unclaimed[held->fd] ||
	    fstat(held->fd, &file) < 0 || (uint32_t)file.st_ino != held->inode) {
		return false;
	}
	unclaimed[held->fd] = false;
	return true;
}

void held_close_unclaimed(void) {
	for (size_t fd = 0; fd < unclaimed_count; fd++) {
		if (unclaimed[fd]) {
			close((int)fd);
		}
	}
	free(unclaimed);
	unclaimed = nullptr;
	unclaimed_count = 0;
}

static bool regain_from_process(struct held *held, pid_t pid) {
	for (int number = 1; number < REGAIN_FD_MAX; number++) {
		char path[64];
		struct stat file;
		snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, number);
		if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode) &&
		    (uint32_t)file.st_ino == held->inode) {
			int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
			return fd >= 0 && held_adopt(held, fd) == 0;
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

void held_spill_pipe(int fd, int state_folder) {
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

static bool regain_from_spill(struct held *held, int state_folder) {
	struct spill_name name = spill_name(held->inode);
	[[gnu::cleanup(fd_close)]] int file = openat(state_folder, name.text, O_RDONLY | O_CLOEXEC);
	struct held fresh = {0};
	struct stat spill;
	if (file < 0 || fstat(file, &spill) < 0 || held_pipe(&fresh) < 0) {
		return false;
	}
	if (spill.st_size > fcntl(fresh.fd, F_GETPIPE_SZ)) {
		fcntl(fresh.fd, F_SETPIPE_SZ, (int)spill.st_size);
	}
	copy(file, fresh.fd);
	__atomic_store(held, &fresh, __ATOMIC_RELEASE);
	unlinkat(state_folder, name.text, 0);
	return true;
}

bool held_regain_pipe(struct held *held, pid_t pid, int state_folder) {
	if (held->fd > 0 && ((pid > 0 && regain_from_process(held, pid)) ||
	                     (state_folder >= 0 && regain_from_spill(held, state_folder)))) {
		return true;
	}
	*held = (struct held){0};
	return false;
}
