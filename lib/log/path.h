/*
 * Finds and opens log files without being led astray. A service often owns its log folder while we
 * run as root, so a path is walked one name at a time, and only links that no other user can have
 * put there are followed.
 */
#ifndef LOG_PATH_H
#define LOG_PATH_H

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

/* Where a path leads. */
struct log_location {
	int folder;
	char name[NAME_MAX + 1];
	bool shared;      /* another user can change what is in the folder */
	bool descriptor;  /* the name is one of /proc's for an open file, so it has no siblings */
	struct stat file; /* zeroed if nothing is there yet */
};

/* With `create`, missing folders are made. The location needs location_finish even after a failure.
 */
[[nodiscard]] int location_find(struct log_location *location, const char *path, bool create,
                                struct error *error);
void location_finish(struct log_location *location);

struct location_name {
	char text[NAME_MAX + 16];
};

/* FILE for 0, else FILE.`age`. */
struct location_name location_name(const struct log_location *location, unsigned age);
/* Returns a descriptor that does not block, or a negative errno. */
[[nodiscard]] int location_open(const struct log_location *location, unsigned age, int flags,
                                struct stat *file, struct error *error);

static inline bool same_file(const struct stat *a, const struct stat *b) {
	return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

#endif
