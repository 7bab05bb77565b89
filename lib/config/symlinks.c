#include "config/symlinks.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/path.h"

constexpr size_t PLAIN_BYTES_MAX = 2048;

/* A text is cut at the first of these, and its pieces at the second. */
static const char separators[][16] = {"=:,", " \t\n;&|()<>'\""};

/* No release lies below the first, and the second are links of the system's own. */
static const char system_folders[][16] = {
	"/bin",  "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin",
	"/proc", "/sys",  "/dev",
};
static const char system_links[][16] = {
	"/lib", "/lib32", "/lib64", "/usr/lib64", "/var/run", "/var/lock",
};

struct scan {
	const char *folder;
	struct symlinks *found; /* with `plain`, for symlinks_find */
	struct buf *plain;
	const struct symlinks *pinned; /* with `out`, for symlinks_apply */
	size_t always;
	struct buf *out;
	struct buf path;
	bool failed;
};

void symlinks_finish(struct symlinks *symlinks) {
	strv_finish(&symlinks->links);
	strv_finish(&symlinks->targets);
}

int symlinks_add(struct symlinks *symlinks, const char *link, const char *target) {
	/* In this order, every link has a target even if memory runs out. */
	return strv_add(&symlinks->targets, target) < 0 ? -ENOMEM
	                                                : strv_add(&symlinks->links, link);
}

int symlinks_copy(struct symlinks *to, const struct symlinks *from) {
	int status = 0;
	for (size_t i = 0; status == 0 && i < from->links.count; i++) {
		status = symlinks_add(to, from->links.items[i], from->targets.items[i]);
	}
	return status;
}

bool symlinks_moved(const struct symlinks *symlinks, size_t index) {
	struct stat then, now;
	return stat(symlinks->targets.items[index], &then) == 0 &&
	       (stat(symlinks->links.items[index], &now) < 0 || now.st_ino != then.st_ino ||
	        now.st_dev != then.st_dev);
}

/* The length of the whole parts with which both paths begin. */
static size_t shared_length(const char *a, const char *b) {
	size_t shared = 0;
	for (size_t at = 0;; at++) {
		if ((a[at] == '/' || a[at] == '\0') && (b[at] == '/' || b[at] == '\0')) {
			shared = at;
		}
		if (a[at] != b[at] || a[at] == '\0') {
			return shared;
		}
	}
}

static bool starts_with_folder(const char *path, const char *folder) {
	return folder[shared_length(path, folder)] == '\0';
}

static bool is_known(const struct symlinks *symlinks, const char *link) {
	for (size_t i = 0; i < COUNT_OF(system_links); i++) {
		if (strcmp(link, system_links[i]) == 0) {
			return true;
		}
	}
	for (size_t i = 0; i < symlinks->links.count; i++) {
		if (strcmp(link, symlinks->links.items[i]) == 0) {
			return true;
		}
	}
	return false;
}

static void pin(struct scan *scan, const char *link) {
	char target[PATH_MAX];
	struct stat info;
	if (!scan->failed && scan->found->links.count < SYMLINKS_MAX &&
	    !is_known(scan->found, link) && stat(link, &info) == 0 && S_ISDIR(info.st_mode) &&
	    realpath(link, target) != nullptr) {
		scan->failed = symlinks_add(scan->found, link, target) < 0;
	}
}

bool symlinks_ignore(const char *path) {
	for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
		if (starts_with_folder(path, system_folders[i])) {
			return !starts_with_folder(path, "/dev/shm");
		}
	}
	return false;
}

static void find_links(struct scan *scan) {
	char *path = scan->path.data;
	if (symlinks_ignore(path)) {
		return;
	}
	struct buf *plain = scan->plain;
	size_t end = 0;
	for (size_t at = 0; at < plain->length; at += strlen(plain->data + at) + 1) {
		size_t shared = shared_length(path, plain->data + at);
		end = shared > end ? shared : end;
	}
	bool news = path[end] != '\0', linked = false;
	for (bool exists = true; exists && path[end] != '\0';) {
		end += 1 + strcspn(path + end + 1, "/");
		char next = path[end], ignored;
		path[end] = '\0';
		if (readlink(path, &ignored, 1) >= 0) {
			linked = true;
			pin(scan, path);
		} else {
			exists = errno == EINVAL;
		}
		path[end] = next;
	}
	if (news && !linked && plain->length + scan->path.length < PLAIN_BYTES_MAX) {
		buf_add(plain, path, scan->path.length + 1);
	}
}

/* Links within the first `settled` bytes are the working directory's, which is mapped itself. */
static bool replace_link(struct scan *scan, size_t settled) {
	const struct symlinks *symlinks = scan->pinned;
	size_t best = SIZE_MAX, longest = settled;
	for (size_t i = 0; i < symlinks->links.count; i++) {
		size_t length = strlen(symlinks->links.items[i]);
		if (length > longest &&
		    starts_with_folder(scan->path.data, symlinks->links.items[i]) &&
		    (i == scan->always || symlinks_moved(symlinks, i))) {
			best = i;
			longest = length;
		}
	}
	if (best != SIZE_MAX) {
		buf_add_text(scan->out, symlinks->targets.items[best]);
		buf_add_text(scan->out, scan->path.data + longest);
	}
	return best != SIZE_MAX;
}

/* Takes a piece of text as one path. Returns whether it added a replacement to the output. */
static bool visit_path(struct scan *scan, const char *text, size_t length) {
	char written[PATH_MAX], here[PATH_MAX];
	size_t slashes = strspn(text, "/");
	/* In "http://host/x" no path begins at the slashes; in "file:///x" one does. */
	if (length >= sizeof(written) || slashes == 2 || slashes == length) {
		return false;
	}
	*(char *)mempcpy(written, text, length) = '\0';
	const char *folder = slashes > 0               ? ""
	                     : scan->folder != nullptr ? scan->folder
	                                               : getcwd(here, sizeof(here));
	struct error no_path;
	buf_clear(&scan->path);
	int status =
		folder != nullptr ? path_resolve(folder, written, &scan->path, &no_path) : -ENOENT;
	scan->failed |= status == -ENOMEM;
	if (status == 0 && scan->out == nullptr) {
		find_links(scan);
	}
	if (status < 0 || scan->out == nullptr) {
		return false;
	}
	buf_add(scan->out, text, slashes > 0 ? slashes - 1 : 0);
	bool replaced = replace_link(scan, strlen(folder));
	if (replaced && text[length - 1] == '/') {
		buf_add_char(scan->out, '/');
	}
	return replaced;
}

static void keep(struct scan *scan, size_t from, const char *text, size_t length) {
	if (scan->out != nullptr) {
		scan->out->length = from;
		buf_add(scan->out, text, length);
	}
}

static size_t output_length(const struct scan *scan) {
	return scan->out != nullptr ? scan->out->length : 0;
}

/* Visits the pieces of a text, and then the whole, since a path may hold a separator. */
// NOLINTNEXTLINE(misc-no-recursion): it goes one level deeper for each set of separators
static bool visit(struct scan *scan, const char *text, size_t length, size_t level) {
	size_t start = output_length(scan);
	bool replaced = false, has_slash = memchr(text, '/', length) != nullptr;
	for (size_t at = 0, end; has_slash && level < COUNT_OF(separators) && at < length;
	     at = end + 1) {
		for (end = at; end < length && strchr(separators[level], text[end]) == nullptr;) {
			end++;
		}
		if (end - at == length) {
			return visit(scan, text, length, level + 1);
		}
		replaced |= visit(scan, text + at, end - at, level + 1);
		keep(scan, output_length(scan), text + end, end < length);
	}
	if (replaced) {
		return true;
	}
	keep(scan, start, "", 0);
	if (has_slash && visit_path(scan, text, length)) {
		return true;
	}
	keep(scan, start, text, length);
	return false;
}

int symlinks_find(struct symlinks *symlinks, const char *folder, const char *text,
                  struct buf *plain) {
	struct scan scan = {.folder = folder, .found = symlinks, .plain = plain};
	visit(&scan, text, strlen(text), 0);
	buf_finish(&scan.path);
	return scan.failed ? -ENOMEM : 0;
}

bool symlinks_apply(const struct symlinks *symlinks, size_t always, const char *folder,
                    const char *text, struct buf *out) {
	struct scan scan = {.folder = folder, .pinned = symlinks, .always = always, .out = out};
	bool replaced = visit(&scan, text, strlen(text), 0);
	buf_finish(&scan.path);
	out->failed |= scan.failed;
	return replaced;
}
