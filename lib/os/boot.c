#include "os/boot.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/fd.h"

struct file_system {
	const char *folder, *type, *options;
	unsigned long flags;
};

static void report(const char *action, const char *what) {
	dprintf(STDERR_FILENO, "lastcall: cannot %s %s: %s\n", action, what, strerror(errno));
}

static bool is_mounted(const char *folder) {
	char path[32];
	snprintf(path, sizeof(path), "%s/..", folder);
	struct stat own, parent;
	return stat(folder, &own) == 0 && stat(path, &parent) == 0 && own.st_dev != parent.st_dev;
}

static void mount_missing() {
	constexpr unsigned long PLAIN = MS_NOSUID | MS_NODEV;
	static const struct file_system wanted[] = {
		{"/proc", "proc", nullptr, PLAIN | MS_NOEXEC},
		{"/sys", "sysfs", nullptr, PLAIN | MS_NOEXEC},
		{"/dev", "devtmpfs", "mode=755", MS_NOSUID},
		{"/run", "tmpfs", "mode=755", PLAIN},
		{"/dev/pts", "devpts", "gid=5,mode=620", MS_NOSUID | MS_NOEXEC},
		{"/dev/shm", "tmpfs", "mode=1777", PLAIN},
		{"/sys/fs/cgroup", "cgroup2", nullptr, PLAIN | MS_NOEXEC},
	};
	for (const struct file_system *each = wanted; each < wanted + COUNT_OF(wanted); each++) {
		if (is_mounted(each->folder)) {
			continue;
		}
		mkdir(each->folder, 0755);
		if (mount(each->type, each->folder, each->type, each->flags, each->options) < 0) {
			report("mount", each->folder);
		}
	}
}

/* udev would make these. Scripts and servers take them for granted. */
static void link_descriptors() {
	static const char *const links[][2] = {
		{"/proc/self/fd", "/dev/fd"},
		{"/proc/self/fd/0", "/dev/stdin"},
		{"/proc/self/fd/1", "/dev/stdout"},
		{"/proc/self/fd/2", "/dev/stderr"},
	};
	for (size_t i = 0; i < COUNT_OF(links); i++) {
		if (symlink(links[i][0], links[i][1]) < 0 && errno != EEXIST) {
			report("make", links[i][1]);
		}
	}
}

static void bring_up_loopback() {
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	if (ioctl(fd, SIOCSIFFLAGS, &request) < 0) {
		report("bring up", request.ifr_name);
	}
}

void boot_prepare() {
	mount_missing();
	/* The kernel opens none if the initramfs has no /dev/console. */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0) {
			open("/dev/console", O_RDWR | O_NOCTTY);
		}
	}
	link_descriptors();
	bring_up_loopback();
}

/* The later mounts go first, since one may be backed by a file on an earlier one. */
static void remount_from(FILE *table) {
	struct mntent entry;
	char line[4096];
	if (getmntent_r(table, &entry, line, sizeof(line)) == nullptr) {
		return;
	}
	remount_from(table);
	if (hasmntopt(&entry, MNTOPT_RW) != nullptr &&
	    mount(nullptr, entry.mnt_dir, nullptr, MS_REMOUNT | MS_RDONLY, nullptr) < 0 &&
	    strncmp(entry.mnt_fsname, "/dev/", strlen("/dev/")) == 0) {
		report("remount read-only", entry.mnt_dir);
	}
}

void boot_remount_read_only() {
	sync();
	FILE *table = setmntent("/proc/self/mounts", "re");
	if (table == nullptr) {
		report("read", "/proc/self/mounts");
		return;
	}
	remount_from(table);
	endmntent(table);
}
