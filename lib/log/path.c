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

static int enter(struct spot *spot, int folder, struct error *error) {
	if (folder < 0) {
		return error_system(error, errno, "cannot open its folder");
	}
	fd_close(&spot->folder);
	spot->folder = folder;
	return 0;
}

/* Moves the next name from the walk to the spot. */
static int take_name(struct spot *spot, struct walk *walk, struct error *error) {
	const char *start = walk->rest + strspn(walk->rest, "/");
	size_t size = strcspn(start, "/");
	if (size == 0 || size > NAME_MAX) {
		return error_system(error, size == 0 ? EISDIR : ENAMETOOLONG, "cannot open it");
	}
	memcpy(spot->name, start, size);
	spot->name[size] = '\0';
	memmove(walk->rest, start + size, strlen(start + size) + 1);
	return 0;
}

/* Puts the link's target before the rest of the walk. */
static int expand(struct spot *spot, struct walk *walk, int link, struct error *error) {
	char target[PATH_MAX];
	ssize_t size = readlinkat(link, "", target, sizeof(target));
	size_t rest = strlen(walk->rest) + 1;
	if (size <= 0 || (size_t)size + rest > sizeof(walk->rest)) {
		return error_system(error, size < 0 ? errno : ENAMETOOLONG,
		                    "cannot follow the link \"%s\"", spot->name);
	}
	memmove(walk->rest + size, walk->rest, rest);
	memcpy(walk->rest, target, (size_t)size);
	return target[0] == '/' ? enter(spot, open("/", LOOK), error) : 0;
}

/* Returns 1 when the walk has ended. */
static int follow(struct spot *spot, struct walk *walk, int link, struct error *error) {
	bool last = walk->rest[0] == '\0';
	/* Whoever controls a folder can give any link in it the name of the log. */
	if (!trusted(spot->file.st_uid) || spot->file.st_nlink > 1 ||
	    (last && geteuid() == 0 && open_to_others(spot->folder, true))) {
		return error_set(error, EPERM,
		                 "\"%s\" is a link that another user controls; remove it, or "
		                 "name its target in the config",
		                 spot->name);
	}
	if (++walk->links > LINKS_MAX) {
		return error_system(error, ELOOP, "cannot open it");
	}
	struct statfs system;
	if (fstatfs(link, &system) < 0 || system.f_type != PROC_SUPER_MAGIC) {
		return expand(spot, walk, link, error);
	}
	/* Only the kernel can follow /proc/self/fd/1 to a pipe. */
	if (!last) {
		return enter(spot, openat(spot->folder, spot->name, LOOK), error);
	}
	spot->descriptor = true;
	return fstatat(spot->folder, spot->name, &spot->file, 0) < 0
	               ? error_system(error, errno, "cannot open it")
	               : 1;
}

/* Returns 1 when the walk has ended. */
static int step(struct spot *spot, struct walk *walk, struct error *error) {
	bool last = walk->rest[0] == '\0';
	[[gnu::cleanup(fd_close)]] int next = openat(spot->folder, spot->name, LOOK | O_NOFOLLOW);
	if (next < 0 && errno == ENOENT && last) {
		spot->file = (struct stat){0};
		return 1;
	}
	if (next < 0 && errno == ENOENT && walk->create) {
		if (mkdirat(spot->folder, spot->name, FOLDER_MODE) < 0 && errno != EEXIST) {
			return error_system(error, errno, "cannot make the folder \"%s\"",
			                    spot->name);
		}
		next = openat(spot->folder, spot->name, LOOK | O_NOFOLLOW);
	}
	if (next < 0 || fstat(next, &spot->file) < 0) {
		return error_system(error, errno, "cannot reach \"%s\"", spot->name);
	}
	if (S_ISLNK(spot->file.st_mode)) {
		return follow(spot, walk, next, error);
	}
	return last ? 1 : enter(spot, fd_take(&next), error);
}

int spot_find(struct spot *spot, const char *path, bool create, struct error *error) {
	*spot = (struct spot){.folder = -1};
	struct walk walk;
	walk.links = 0;
	walk.create = create;
	if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= (int)sizeof(walk.rest)) {
		return error_system(error, ENAMETOOLONG, "cannot open it");
	}
	int result = enter(spot, open(path[0] == '/' ? "/" : ".", LOOK), error);
	while (result == 0) {
		result = take_name(spot, &walk, error);
		if (result == 0) {
			result = step(spot, &walk, error);
		}
	}
	if (result < 0) {
		return result;
	}
	spot->shared = !spot->descriptor && open_to_others(spot->folder, false);
	return 0;
}

void spot_finish(struct spot *spot) {
	fd_close(&spot->folder);
}

struct spot_name spot_name(const struct spot *spot, unsigned age) {
	struct spot_name name;
	snprintf(name.text, sizeof(name.text), age > 0 ? "%s.%u" : "%s", spot->name, age);
	return name;
}

int spot_open(const struct spot *spot, unsigned age, int flags, struct stat *file,
              struct error *error) {
	struct spot_name name = spot_name(spot, age);
	flags |= O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (spot->descriptor ? 0 : O_NOFOLLOW);
	[[gnu::cleanup(fd_close)]] int fd = openat(spot->folder, name.text, flags, FILE_MODE);
	if (fd < 0 || fstat(fd, file) < 0) {
		return error_system(error, errno, "cannot open it");
	}
	/* Counted by name: a planted link that is removed again would leave a count of 1. */
	struct stat named;
	if (spot->shared && (fstatat(spot->folder, name.text, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
	                     !same_file(&named, file) || named.st_nlink > 1)) {
		return error_set(error, EPERM,
		                 "it is a hard link in a folder that another user controls; "
		                 "remove it");
	}
	return fd_take(&fd);
}
