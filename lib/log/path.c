#include "log/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

#include "os/fd.h"

constexpr int LINKS_MAX = 40;
constexpr int FILE_MODE = 0640;
constexpr int FOLDER_MODE = 0755;
constexpr int LOOK = O_PATH | O_CLOEXEC;

struct walk {
	char rest[PATH_MAX];
	unsigned links;
	bool create;
};

/* In a user namespace, the system's files belong to whoever owns "/". */
static bool trusted(uid_t uid) {
	struct stat root;
	return uid == 0 || uid == geteuid() || (stat("/", &root) == 0 && uid == root.st_uid);
}

static bool open_to_others(int folder, bool sticky_protects) {
	struct stat status;
	if (fstat(folder, &status) < 0 || !trusted(status.st_uid)) {
		return true;
	}
	return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 &&
	       !(sticky_protects && (status.st_mode & S_ISVTX) != 0);
}

static int enter(struct log_location *location, int folder, struct error *error) {
	if (folder < 0) {
		return error_system(error, errno, "cannot open its folder");
	}
	fd_close(&location->folder);
	location->folder = folder;
	return 0;
}

/* Moves the next name from the walk to the location. */
static int take_name(struct log_location *location, struct walk *walk, struct error *error) {
	const char *start = walk->rest + strspn(walk->rest, "/");
	size_t size = strcspn(start, "/");
	if (size == 0 || size > NAME_MAX) {
		return error_system(error, size == 0 ? EISDIR : ENAMETOOLONG, "cannot open it");
	}
	memcpy(location->name, start, size);
	location->name[size] = '\0';
	memmove(walk->rest, start + size, strlen(start + size) + 1);
	return 0;
}

/* Puts the link's target before the rest of the walk. */
static int expand(struct log_location *location, struct walk *walk, int link, struct error *error) {
	char target[PATH_MAX];
	ssize_t size = readlinkat(link, "", target, sizeof(target));
	size_t rest = strlen(walk->rest) + 1;
	if (size <= 0 || (size_t)size + rest > sizeof(walk->rest)) {
		return error_system(error, size < 0 ? errno : ENAMETOOLONG,
		                    "cannot follow the link \"%s\"", location->name);
	}
	memmove(walk->rest + size, walk->rest, rest);
	memcpy(walk->rest, target, (size_t)size);
	return target[0] == '/' ? enter(location, open("/", LOOK), error) : 0;
}

/* Returns 1 when the walk has ended. */
static int follow(struct log_location *location, struct walk *walk, int link, struct error *error) {
	bool last = walk->rest[0] == '\0';
	/* Whoever controls a folder can give any link in it the name of the log. */
	if (!trusted(location->file.st_uid) || location->file.st_nlink > 1 ||
	    (last && geteuid() == 0 && open_to_others(location->folder, true))) {
		return error_set(error, EPERM,
		                 "\"%s\" is a link that another user controls; remove it, or "
		                 "name its target in the config",
		                 location->name);
	}
	if (++walk->links > LINKS_MAX) {
		return error_system(error, ELOOP, "cannot open it");
	}
	struct statfs system;
	if (fstatfs(link, &system) < 0 || system.f_type != PROC_SUPER_MAGIC) {
		return expand(location, walk, link, error);
	}
	/* Only the kernel can follow /proc/self/fd/1 to a pipe. */
	if (!last) {
		return enter(location, openat(location->folder, location->name, LOOK), error);
	}
	location->descriptor = true;
	return fstatat(location->folder, location->name, &location->file, 0) < 0
	               ? error_system(error, errno, "cannot open it")
	               : 1;
}

/* Returns 1 when the walk has ended. */
static int step(struct log_location *location, struct walk *walk, struct error *error) {
	bool last = walk->rest[0] == '\0';
	[[gnu::cleanup(fd_close)]] int next =
		openat(location->folder, location->name, LOOK | O_NOFOLLOW);
	if (next < 0 && errno == ENOENT && last) {
		location->file = (struct stat){0};
		return 1;
	}
	if (next < 0 && errno == ENOENT && walk->create) {
		if (mkdirat(location->folder, location->name, FOLDER_MODE) < 0 && errno != EEXIST) {
			return error_system(error, errno, "cannot make the folder \"%s\"",
			                    location->name);
		}
		next = openat(location->folder, location->name, LOOK | O_NOFOLLOW);
	}
	if (next < 0 || fstat(next, &location->file) < 0) {
		return error_system(error, errno, "cannot reach \"%s\"", location->name);
	}
	if (S_ISLNK(location->file.st_mode)) {
		return follow(location, walk, next, error);
	}
	return last ? 1 : enter(location, fd_take(&next), error);
}

int location_find(struct log_location *location, const char *path, bool create,
                  struct error *error) {
	*location = (struct log_location){.folder = -1};
	struct walk walk;
	walk.links = 0;
	walk.create = create;
	if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= (int)sizeof(walk.rest)) {
		return error_system(error, ENAMETOOLONG, "cannot open it");
	}
	int result = enter(location, open(path[0] == '/' ? "/" : ".", LOOK), error);
	while (result == 0) {
		result = take_name(location, &walk, error);
		if (result == 0) {
			result = step(location, &walk, error);
		}
	}
	if (result < 0) {
		return result;
	}
	location->shared = !location->descriptor && open_to_others(location->folder, false);
	return 0;
}

void location_finish(struct log_location *location) {
	fd_close(&location->folder);
}

struct location_name location_name(const struct log_location *location, unsigned age) {
	struct location_name name;
	snprintf(name.text, sizeof(name.text), age > 0 ? "%s.%u" : "%s", location->name, age);
	return name;
}

int location_open(const struct log_location *location, unsigned age, int flags, struct stat *file,
                  struct error *error) {
	struct location_name name = location_name(location, age);
	flags |= O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (location->descriptor ? 0 : O_NOFOLLOW);
	[[gnu::cleanup(fd_close)]] int fd = openat(location->folder, name.text, flags, FILE_MODE);
	if (fd < 0 || fstat(fd, file) < 0) {
		return error_system(error, errno, "cannot open it");
	}
	/* Counted by name: a planted link that is removed again would leave a count of 1. */
	struct stat named;
	if (location->shared &&
	    (fstatat(location->folder, name.text, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
	     !same_file(&named, file) || named.st_nlink > 1)) {
		return error_set(error, EPERM,
		                 "it is a hard link in a folder that another user controls; "
		                 "remove it");
	}
	return fd_take(&fd);
}
