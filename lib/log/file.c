#include "log/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "log/console.h"
#include "log/path.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/thread.h"

constexpr int LARGE_FILE_BYTES = 1 << 20;

static void unlist(struct sink *sink) {
	struct sink **link = &sink->logger->sinks[sink->bucket];
	while (*link != nullptr && *link != sink) {
		link = &(*link)->next;
	}
	if (*link != nullptr) {
		*link = sink->next;
	}
}

/* An open sink is found by its inode, any other by its path. */
static void relist(struct sink *sink) {
	unlist(sink);
	sink->bucket = (sink->fd >= 0 ? sink->inode : hash_text(sink->path)) % LOG_BUCKETS;
	sink->next = sink->logger->sinks[sink->bucket];
	sink->logger->sinks[sink->bucket] = sink;
}

static bool holds(const struct sink *sink, const struct stat *file) {
	return sink->fd >= 0 && sink->inode == file->st_ino && sink->device == file->st_dev;
}

static struct sink *find(struct logger *logger, const char *path, const struct stat *file) {
	struct sink *sink = logger->sinks[file->st_ino % LOG_BUCKETS];
	while (sink != nullptr && !holds(sink, file)) {
		sink = sink->next;
	}
	if (sink == nullptr) {
		sink = logger->sinks[hash_text(path) % LOG_BUCKETS];
		while (sink != nullptr && (sink->fd >= 0 || strcmp(sink->path, path) != 0)) {
			sink = sink->next;
		}
	}
	return sink;
}

/* Another program's last line must not run into our first. */
static bool ends_in_mid_line(int fd) {
	char last = '\n';
	off_t size = lseek(fd, 0, SEEK_END);
	return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

/* A device, or a file that is only named by a descriptor, is not ours to change. */
static void grant_access(struct sink *sink) {
	const struct file_access *access = &sink->access;
	if (sink->fd < 0 || !sink->rotates) {
		return;
	}
	bool owned = access->uid != (uid_t)-1 || access->gid != (gid_t)-1;
	if (((access->mode != 0 && fchmod(sink->fd, access->mode) < 0) ||
	     (owned && fchown(sink->fd, access->uid, access->gid) < 0))) {
		logger_warn(sink->logger,
		            "log file %s: cannot give it its log_mode and log_owner: %s",
		            sink->path, strerror(errno));
	}
}

static void find_owner(struct sink *sink, const char *log_owner) {
	const char *colon = strchr(log_owner, ':');
	char user[LOGIN_NAME_MAX];
	snprintf(user, sizeof(user), "%.*s", (int)strcspn(log_owner, ":"), log_owner);
	const struct account *account = nullptr;
	struct error error;
	if (account_find(user[0] != '\0' ? user : nullptr, colon != nullptr ? colon + 1 : nullptr,
	                 &account, &error) < 0) {
		logger_warn(sink->logger, "log file %s: log_owner: %s", sink->path, error.text);
		return;
	}
	sink->access.uid = account->uid;
	sink->access.gid = colon != nullptr ? account->gid : (gid_t)-1;
}

static int open_at(struct sink *sink, const struct log_location *location, struct error *error) {
	/* Open for reading too, a FIFO with no reader is merely slow. */
	struct stat file;
	int fd = location_open(location, 0, O_RDWR | O_APPEND | O_CREAT, &file, error);
	if (fd == -EACCES) {
		fd = location_open(location, 0, O_WRONLY | O_APPEND | O_CREAT, &file, error);
	}
	if (fd < 0) {
		return fd;
	}
	fd_close(&sink->fd);
	sink_attach(sink, fd, &file);
	sink->rotates = sink->mode == SINK_REGULAR && !location->descriptor;
	sink->unended = sink->mode == SINK_REGULAR && sink->size > 0 && ends_in_mid_line(fd);
	grant_access(sink);
	return 0;
}

static bool settle(struct sink *sink, int result, const struct error *error) {
	if (result < 0) {
		fd_close(&sink->fd);
		sink_fail(sink, error);
	}
	relist(sink);
	return result == 0;
}

struct sink *file_sink(struct logger *logger, const char *path,
                       const struct service_config *service) {
	if (logger->sinks == nullptr &&
	    (logger->sinks = calloc(LOG_BUCKETS, sizeof(void *))) == nullptr) {
		return nullptr;
	}
	struct error error;
	[[gnu::cleanup(location_finish)]] struct log_location location;
	int result = location_find(&location, path, true, &error);
	if (result < 0) {
		location.file = (struct stat){0};
	}
	int console = location.file.st_mode != 0 ? console_number(&location.file) : 0;
	if (console > 0) {
		return console_sink(logger, console);
	}
	struct sink *sink = find(logger, path, &location.file);
	if (sink == nullptr && (sink = sink_create(logger, path)) == nullptr) {
		return nullptr;
	}
	sink->references++;
	if (service->shared->log_mode != 0) {
		sink->access.mode = service->shared->log_mode;
	}
	if (service->shared->log_owner != nullptr) {
		find_owner(sink, service->shared->log_owner);
	}
	if (sink->fd < 0) {
		settle(sink, result < 0 ? result : open_at(sink, &location, &error), &error);
	} else {
		grant_access(sink);
	}
	return sink;
}

void file_release(struct sink *sink) {
	if (sink == nullptr || sink->console > 0 || --sink->references > 0) {
		return;
	}
	if (sink->failed) {
		/* It is kept, so that a service that restarts does not repeat the message. */
		fd_close(&sink->fd);
		relist(sink);
	} else {
		unlist(sink);
		sink_destroy(sink);
	}
}

static bool reopen(struct sink *sink) {
	struct error error;
	[[gnu::cleanup(location_finish)]] struct log_location location;
	int result = location_find(&location, sink->path, true, &error);
	return settle(sink, result < 0 ? result : open_at(sink, &location, &error), &error);
}

bool sink_prepare(struct sink *sink) {
	struct stat file;
	if (sink->fd >= 0 && sink->mode == SINK_REGULAR && fstat(sink->fd, &file) == 0) {
		sink->size = (uint64_t)file.st_size;
		sink->stale |= file.st_nlink == 0 && sink->rotates;
	}
	return sink->console > 0 || (sink->fd >= 0 && !sink->stale) || reopen(sink);
}

/* Moves only the files below the first gap, so a rotation that was cut short is simply finished. */
static int shift(const struct log_location *location, unsigned keep, struct error *error) {
	if (keep == 0 && unlinkat(location->folder, location->name, 0) < 0) {
		return error_system(error, errno, "cannot rotate it");
	}
	unsigned age = keep > 0;
	struct stat file;
	while (age < keep && fstatat(location->folder, location_name(location, age).text, &file,
	                             AT_SYMLINK_NOFOLLOW) == 0) {
		age++;
	}
	for (; age > 0; age--) {
		if (renameat(location->folder, location_name(location, age - 1).text,
		             location->folder, location_name(location, age).text) < 0) {
			return error_system(error, errno, "cannot rotate it");
		}
	}
	return 0;
}

/* Keeps the file that a rotation will delete, if it is too large to free in the loop. Else -1. */
static int hold_oldest(const struct log_location *location, unsigned keep) {
	struct stat file;
	[[gnu::cleanup(fd_close)]]
	int fd = openat(location->folder, location_name(location, keep).text,
	                O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fd >= 0 && fstat(fd, &file) == 0 && file.st_size >= LARGE_FILE_BYTES ? fd_take(&fd)
	                                                                            : -1;
}

bool file_rotate(struct sink *sink, unsigned keep) {
	struct error error;
	[[gnu::cleanup(location_finish)]] struct log_location location;
	int result = location_find(&location, sink->path, true, &error);
	int oldest = -1;
	/* If the path leads to another file by now, that one is the log. */
	if (result == 0 && holds(sink, &location.file)) {
		oldest = hold_oldest(&location, keep);
		result = shift(&location, keep, &error);
		/* Paths that have come to meet since they were opened have a sink each. */
		for (struct sink *twin = sink->logger->sinks[sink->bucket]; twin != nullptr;
		     twin = twin->next) {
			twin->stale |= holds(twin, &location.file);
		}
	}
	bool works = settle(sink, result < 0 ? result : open_at(sink, &location, &error), &error);
	if (oldest >= 0) {
		close_in_background(oldest);
	}
	return works;
}

void files_visit(struct logger *logger, void (*visit)(struct sink *sink)) {
	for (size_t bucket = 0; logger->sinks != nullptr && bucket < LOG_BUCKETS; bucket++) {
		for (struct sink *sink = logger->sinks[bucket], *next = nullptr; sink != nullptr;
		     sink = next) {
			next = sink->next;
			visit(sink);
		}
	}
}
