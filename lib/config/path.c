#include "config/path.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void add_parts(struct buf *out, const char *path) {
	while (*path != '\0') {
		size_t length = strcspn(path, "/");
		if (length > 1 || (length == 1 && path[0] != '.')) {
			buf_add_char(out, '/');
			buf_add(out, path, length);
		}
		path += length + (path[length] == '/');
	}
}

static bool starts_at_parent(const char *path) {
	return strncmp(path, "../", 3) == 0 || strcmp(path, "..") == 0;
}

/*
 * Adds it as the shell spells it, so that a `current` link in it is followed anew each time. A
 * leading ".." is taken from `*path` and applied now, as the working directory may be deleted.
 */
static int add_working_directory(struct buf *out, const char **path) {
	char *current = starts_at_parent(*path) ? getcwd(nullptr, 0) : get_current_dir_name();
	if (current == nullptr) {
		return -1;
	}
	for (; starts_at_parent(*path); *path += 2 + strspn(*path + 2, "/")) {
		char *slash = strrchr(current, '/');
		if (slash != nullptr) {
			*slash = '\0';
		}
	}
	add_parts(out, current);
	free(current);
	return 0;
}

int path_resolve(const char *folder, const char *path, struct buf *out, struct error *error) {
	size_t start = out->length;
	if (path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
		return error_set(error, EINVAL, "~ is not expanded; write $HOME or the full path");
	}
	if (path[0] != '/' && folder != nullptr) {
		add_parts(out, folder);
	} else if (path[0] != '/' && add_working_directory(out, &path) < 0) {
		return error_system(error, errno, "cannot find the working directory");
	}
	add_parts(out, path);
	if (out->length == start) {
		buf_add_char(out, '/');
	}
	if (out->length - start >= PATH_MAX) {
		return error_set(error, ENAMETOOLONG, "the path is longer than %d bytes",
		                 PATH_MAX - 1);
	}
	return out->failed ? error_no_memory(error) : 0;
}
