#include "os/inspect.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "os/fd.h"
#include "os/spawn.h"

constexpr size_t ENVIRONMENT_BYTES_MAX = (size_t)8 << 20;

/* Root in a container lacks CAP_SYS_PTRACE, and may look only as the process's own user. */
static int open_entry(pid_t pid, const char *name, int flags) {
	char path[48];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	int fd = open(path, flags | O_CLOEXEC);
	struct stat entry;
	if (fd < 0 && errno == EACCES && geteuid() == 0 && lstat(path, &entry) == 0 &&
	    entry.st_uid != 0) {
		gid_t gid = (gid_t)setfsgid(entry.st_gid);
		uid_t uid = (uid_t)setfsuid(entry.st_uid);
		fd = open(path, flags | O_CLOEXEC);
		setfsuid(uid);
		setfsgid(gid);
		spawn_restore_dumpable();
	}
	return fd;
}

void inspect_environment(pid_t pid, struct buf *text) {
	[[gnu::cleanup(fd_close)]] int fd = open_entry(pid, "environ", O_RDONLY);
	if (fd >= 0 && buf_read(text, fd, ENVIRONMENT_BYTES_MAX) < 0) {
		buf_clear(text);
	}
}

uint32_t inspect_pipe(pid_t pid, int number) {
	char name[16];
	char target[32] = "";
	snprintf(name, sizeof(name), "fd/%d", number);
	[[gnu::cleanup(fd_close)]] int fd = open_entry(pid, name, O_PATH);
	/* Through our own /proc entry, as a stat could hang on a file system that does. */
	char own[32];
	snprintf(own, sizeof(own), "/proc/self/fd/%d", fd);
	return fd >= 0 && readlink(own, target, sizeof(target) - 1) > 0 &&
	                       strncmp(target, "pipe:[", strlen("pipe:[")) == 0
	               ? (uint32_t)strtoull(target + strlen("pipe:["), nullptr, 10)
	               : 0;
}

uint64_t inspect_timer_slack(pid_t pid) {
	char text[24] = "";
	[[gnu::cleanup(fd_close)]] int fd = open_entry(pid, "timerslack_ns", O_RDONLY);
	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoull(text, nullptr, 10) : 0;
}
