#include "os/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/fd.h"

constexpr size_t FILE_BYTES_MAX = (size_t)256 << 20;

int folder_open(const char *path, bool create, struct error *error) {
	if (create && mkdir(path, 0700) < 0 && errno != EEXIST) {
		return error_system(error, errno, "cannot make the state folder %s", path);
	}
	struct stat status;
	[[gnu::cleanup(fd_close)]] int fd =
		open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int code = errno;
	if ((fd >= 0 ? fstat(fd, &status) : lstat(path, &status)) == 0 &&
	    status.st_uid != geteuid()) {
		return error_set(error, EPERM,
		                 "the state folder %s belongs to another user (uid %u)", path,
		                 status.st_uid);
	}
	if (fd < 0) {
		return error_system(error, code, "cannot open the state folder %s", path);
	}
	if ((status.st_mode & 077) != 0) {
		return error_set(error, EPERM,
		                 "the state folder %s is open to other users: its mode "
		                 "must be 0700",
		                 path);
	}
	return fd_take(&fd);
}

int folder_lock(int folder) {
	struct stat status;
	[[gnu::cleanup(fd_close)]] int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0) {
		return errno == ENOENT ? -ESTALE : -errno;
	}
	return status.st_nlink == 0 ? -ESTALE : fd_take(&fd);
}

int folder_each(int folder, void (*visit)(void *data, const char *name, int folder), void *data) {
	alignas(struct dirent64) char entries[4096];
	ssize_t size = 0;
	while ((size = getdents64(folder, entries, sizeof(entries))) > 0) {
		for (ssize_t at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			visit(data, entry->d_name, folder);
			at += entry->d_reclen;
		}
	}
	return size < 0 ? -errno : 0;
}

static void remove_unless(void *spared, const char *name, int folder) {
	if (name[0] != '.' && (spared == nullptr || strcmp(name, spared) != 0)) {
		unlinkat(folder, name, 0);
	}
}

void folder_empty(int folder, const char *spared) {
	lseek(folder, 0, SEEK_SET);
	folder_each(folder, remove_unless, (void *)spared);
}

bool folder_has(int folder, const char *name, int fd) {
	struct stat named;
	struct stat open;
	return fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &open) == 0 &&
	       named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

int folder_write_fd(int fd, const struct buf *contents) {
	ssize_t written = 0;
	for (size_t at = 0; written >= 0 && at < contents->length; at += (size_t)written) {
		written = TEMP_FAILURE_RETRY(write(fd, contents->data + at, contents->length - at));
	}
	return contents->failed ? -ENOMEM : written < 0 ? -errno : 0;
}

int folder_write(int folder, const char *name, const struct buf *contents, struct error *error) {
	char draft[NAME_MAX + 1];
	snprintf(draft, sizeof(draft), "%s.draft", name);
	[[gnu::cleanup(fd_close)]] int fd =
		openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int result = fd < 0 ? -errno : folder_write_fd(fd, contents);
	if (result == 0 && renameat(folder, draft, folder, name) < 0) {
		result = -errno;
	}
	if (result < 0) {
		unlinkat(folder, draft, 0);
		return error_system(error, -result, "cannot write the state file \"%s\"", name);
	}
	return 0;
}

int folder_read_fd(int fd, struct buf *contents) {
	lseek(fd, 0, SEEK_SET);
	return buf_read(contents, fd, FILE_BYTES_MAX);
}

int folder_read(int folder, const char *name, struct buf *contents, struct error *error) {
	[[gnu::cleanup(fd_close)]] int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	int result = fd < 0 ? -errno : folder_read_fd(fd, contents);
	return result < 0 ? error_system(error, -result, "cannot read the state file \"%s\"", name)
	                  : 0;
}
