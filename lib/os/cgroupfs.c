#include "os/cgroupfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/buf.h"
#include "os/fd.h"

#define LEAF "lastcall-main"

constexpr size_t FILE_BYTES_MAX = (size_t)16 << 20;
/* Each round moves those that were forked during the one before. */
constexpr int MOVE_ROUNDS = 16;

static int read_file(int folder, const char *file, struct buf *text) {
	[[gnu::cleanup(fd_close)]] int fd = openat(folder, file, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : buf_read(text, fd, FILE_BYTES_MAX);
}

int cgroupfs_write(int cgroup, const char *file, const char *text) {
	[[gnu::cleanup(fd_close)]] int fd = openat(cgroup, file, O_WRONLY | O_CLOEXEC);
	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

/* What follows `key` at the start of a line, or nullptr. */
static const char *value_of(const char *text, const char *key) {
	for (const char *line = text; line != nullptr; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, strlen(key)) == 0) {
			return line + strlen(key);
		}
	}
	return nullptr;
}

/* The root of a container's cgroup namespace is not the machine's. */
static bool is_machine_root(int cgroup) {
	return faccessat(cgroup, "cgroup.type", F_OK, 0) < 0;
}

int cgroupfs_open_base(struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	int result = read_file(AT_FDCWD, "/proc/self/cgroup", &text);
	if (result < 0) {
		return error_system(error, -result, "cannot read /proc/self/cgroup");
	}
	const char *own = value_of(buf_text(&text), "0::");
	if (own == nullptr || access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0) {
		return error_set(error, ENOTSUP, "/sys/fs/cgroup is not cgroup v2");
	}
	size_t length = strcspn(own, "\n"), leaf = strlen("/" LEAF);
	if (length >= leaf && strncmp(own + length - leaf, "/" LEAF, leaf) == 0) {
		length -= leaf;
	}
	[[gnu::cleanup(buf_finish)]] struct buf path = {};
	buf_printf(&path, "/sys/fs/cgroup%.*s", (int)length, own);
	int fd = open(buf_text(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 ? fd : error_system(error, errno, "cannot open %s", buf_text(&path));
}

static bool lists(int cgroup, const char *file, const char *controller) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	char *unread = read_file(cgroup, file, &text) == 0 ? text.data : nullptr;
	for (const char *word; (word = strsep(&unread, " \n")) != nullptr;) {
		if (strcmp(word, controller) == 0) {
			return true;
		}
	}
	return false;
}

/* Root can write to any cgroup, but systemd undoes that at its next daemon-reload. */
static bool managed_by_systemd(int cgroup) {
	return geteuid() == 0 && access("/run/systemd/system", F_OK) == 0 &&
	       fgetxattr(cgroup, "trusted.delegate", nullptr, 0) < 0 &&
	       fgetxattr(cgroup, "user.delegate", nullptr, 0) < 0;
}

static int move_to_leaf(int base) {
	if (mkdirat(base, LEAF, 0755) < 0 && errno != EEXIST) {
		return -errno;
	}
	for (int round = 0; round < MOVE_ROUNDS; round++) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {};
		int result = read_file(base, "cgroup.procs", &text);
		if (result < 0 || text.length == 0) {
			return result;
		}
		char *unread = text.data;
		for (const char *pid; (pid = strsep(&unread, "\n")) != nullptr && *pid != '\0';) {
			result = cgroupfs_write(base, LEAF "/cgroup.procs", pid);
			if (result < 0 && result != -ESRCH) {
				return result;
			}
		}
	}
	return -EBUSY;
}

int cgroupfs_enable(int base, const char *controller, struct error *error) {
	if (managed_by_systemd(base) || faccessat(base, "cgroup.subtree_control", W_OK, 0) < 0) {
		return error_set(error, EACCES, "%s",
		                 errno == EROFS
		                         ? "/sys/fs/cgroup is read-only here; set the limit "
		                           "on the container"
		                         : "the cgroup of lastcall is not delegated to it; run "
		                           "it in a unit or scope with Delegate=yes");
	}
	if (lists(base, "cgroup.subtree_control", controller)) {
		return 0;
	}
	if (!lists(base, "cgroup.controllers", controller)) {
		return error_set(error, ENOTSUP, "the cgroup of lastcall has no %s controller",
		                 controller);
	}
	char request[16];
	snprintf(request, sizeof(request), "+%s", controller);
	int result = is_machine_root(base) ? 0 : move_to_leaf(base);
	if (result == 0) {
		result = cgroupfs_write(base, "cgroup.subtree_control", request);
	}
	return result < 0
	               ? error_system(error, -result, "cannot enable the %s controller", controller)
	               : 0;
}

int64_t cgroupfs_oom_kills(int cgroup) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	const char *file = is_machine_root(cgroup) ? "/proc/vmstat" : "memory.events";
	const char *count = read_file(cgroup, file, &text) == 0
	                            ? value_of(buf_text(&text), "oom_kill ")
	                            : nullptr;
	return count != nullptr ? strtoll(count, nullptr, 10) : 0;
}
