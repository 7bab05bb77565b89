#include "os/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "os/fd.h"
#include "os/folder.h"
#include "os/process.h"

/* A fork bomb must not keep the loop to itself; what is missed is found as it is orphaned. */
constexpr int DESCENDANTS_MAX = 32768;

bool pids_contain(const struct buf *pids, pid_t pid) {
	for (size_t i = 0; i < pids_count(pids); i++) {
		if (pids_at(pids, i) == pid) {
			return true;
		}
	}
	return false;
}

struct visitor {
	void (*visit)(void *data, int number, int folder_fd);
	void *data;
};

static void visit_number(void *data, const char *name, int folder_fd) {
	const struct visitor *visitor = data;
	if (name[0] >= '0' && name[0] <= '9') {
		visitor->visit(visitor->data, (int)strtol(name, nullptr, 10), folder_fd);
	}
}

int for_each_number_in(const char *folder, void (*visit)(void *data, int number, int folder_fd),
                       void *data) {
	[[gnu::cleanup(fd_close)]] int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : folder_each(fd, visit_number, &(struct visitor){visit, data});
}

static void add_number(void *pids, int number, int folder_fd) {
	pids_add(pids, number);
}

int tree_everyone(struct buf *pids) {
	int result = proc_usable() ? for_each_number_in("/proc", add_number, pids) : -ENOSYS;
	return pids->failed ? -ENOMEM : result;
}

static int read_children(int fd, struct buf *pids) {
	char text[4096];
	pid_t pid = 0;
	ssize_t size = 0;
	for (off_t at = 0; (size = pread(fd, text, sizeof(text), at)) > 0; at += size) {
		for (ssize_t i = 0; i < size; i++) {
			if (text[i] != ' ') {
				pid = pid * 10 + (text[i] - '0');
			} else {
				pids_add(pids, pid);
				pid = 0;
			}
		}
	}
	return size < 0 ? -errno : pids->failed ? -ENOMEM : 0;
}

/* For kernels built without the `children` files. */
static int find_children(pid_t parent, struct buf *pids) {
	[[gnu::cleanup(buf_finish)]] struct buf everyone = {0};
	int result = tree_everyone(&everyone);
	for (size_t i = 0; i < pids_count(&everyone); i++) {
		struct process_facts facts;
		if (process_read(pids_at(&everyone, i), &facts) == 0 && facts.parent == parent) {
			pids_add(pids, pids_at(&everyone, i));
		}
	}
	return pids->failed ? -ENOMEM : result;
}

/* Our first thread's `children` file, which stays open. -ENOENT: this kernel has no such files. */
static int open_own_children(void) {
	static int fd = -EAGAIN;
	if (fd < 0 && fd != -ENOENT) {
		char path[48];
		snprintf(path, sizeof(path), "/proc/self/task/%d/children", getpid());
		fd = open(path, O_RDONLY | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	}
	return fd;
}

int tree_orphans(struct buf *pids) {
	int fd = proc_usable() ? open_own_children() : -ENOSYS;
	return fd == -ENOENT ? find_children(getpid(), pids)
	       : fd < 0      ? fd
	                     : read_children(fd, pids);
}

static void add_thread_children(void *pids, int thread, int folder_fd) {
	char path[32];
	snprintf(path, sizeof(path), "%d/children", thread);
	[[gnu::cleanup(fd_close)]] int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		read_children(fd, pids);
	}
}

void tree_children(pid_t parent, struct buf *pids) {
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/task", parent);
	if (!proc_usable()) {
		return;
	}
	if (open_own_children() == -ENOENT) {
		find_children(parent, pids);
	} else {
		for_each_number_in(path, add_thread_children, pids);
	}
}

void tree_add_descendants(struct buf *pids, size_t first) {
	for (size_t i = first; i < pids_count(pids) && i < DESCENDANTS_MAX; i++) {
		tree_children(pids_at(pids, i), pids);
	}
}

pid_t tree_last_pid(void) {
	char text[16] = "";
	[[gnu::cleanup(fd_close)]] int fd =
		open("/proc/sys/kernel/ns_last_pid", O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? (pid_t)strtol(text, nullptr, 10)
	                                                       : 0;
}

int tree_between(pid_t after, pid_t last, struct buf *pids) {
	for (pid_t pid = after > 0 ? after + 1 : 1; pid <= last; pid++) {
		/* Threads take their numbers from the same series, but lead no thread group. */
		if (syscall(SYS_tgkill, pid, pid, 0) == 0 || errno == EPERM) {
			pids_add(pids, pid);
		}
	}
	return pids->failed ? -ENOMEM : 0;
}
