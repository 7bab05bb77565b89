#include "control/socket_folders.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"

[[gnu::format(printf, 2, 3)]] static int add(struct strv *folders, const char *format, ...) {
	struct buf text = {};
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return strv_take(folders, buf_take(&text));
}

int socket_folders_fixed(struct strv *folders) {
	uid_t uid = geteuid();
	bool failed = (uid == 0 && strv_add(folders, ROOT_FOLDER) < 0) ||
	              add(folders, "/tmp/lastcall-%u", uid) < 0 ||
	              add(folders, "/dev/shm/lastcall-%u", uid) < 0 ||
	              add(folders, ABSTRACT_FOLDER "%u", uid) < 0;
	return failed ? -ENOMEM : 0;
}

int socket_folders_preferred(struct strv *folders, bool shared) {
	const char *unit = getenv("RUNTIME_DIRECTORY");
	const char *session = getenv("XDG_RUNTIME_DIR");
	int status = 0;
	if (unit != nullptr && unit[0] == '/') {
		status = add(folders, "%.*s", (int)strcspn(unit, ":"), unit);
	}
	/* It is closed to other users, and after `su` it is still the last user's. */
	if (status == 0 && session != nullptr && session[0] == '/' && !shared &&
	    socket_folder_usable(session)) {
		status = add(folders, "%s/lastcall", session);
	}
	return status < 0 ? status : socket_folders_fixed(folders);
}

struct search {
	struct strv *folders;
	struct buf seen; /* the device and inode of each */
	int status;
};

static void consider(struct search *search, const char *folder) {
	struct stat file;
	if (search->status < 0 || stat(folder, &file) < 0 || !S_ISDIR(file.st_mode) ||
	    (geteuid() != 0 && file.st_uid != 0 && file.st_uid != geteuid())) {
		return;
	}
	uint64_t id[] = {file.st_dev, file.st_ino};
	if (memmem(buf_text(&search->seen), search->seen.length, id, sizeof(id)) == nullptr) {
		buf_add(&search->seen, id, sizeof(id));
		search->status = search->seen.failed ? -ENOMEM : strv_add(search->folders, folder);
	}
}

static void consider_matches(struct search *search, const char *prefix, const char *pattern) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {};
	buf_printf(&text, "%s%s", prefix, pattern);
	glob_t found = {};
	if (text.failed || glob(text.data, 0, nullptr, &found) == GLOB_NOSPACE) {
		search->status = -ENOMEM;
	}
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *target = strstr(pattern, FOLDER_LINK_SUFFIX) != nullptr
		                       ? realpath(found.gl_pathv[i], nullptr)
		                       : nullptr;
		consider(search, target != nullptr ? target : found.gl_pathv[i]);
		free(target);
	}
	globfree(&found);
}

int socket_folders_search(struct strv *folders) {
	[[gnu::cleanup(strv_finish)]] struct strv own = {};
	struct search search = {folders, .status = socket_folders_preferred(&own, false)};
	for (size_t i = 0; i < own.count; i++) {
		if (socket_folder_usable(own.items[i])) {
			consider(&search, own.items[i]);
			consider_matches(&search, own.items[i], "/*" FOLDER_LINK_SUFFIX);
		}
	}
	/* A unit with PrivateTmp= can leave no link that we would see. */
	consider_matches(&search, "/run/", "*");
	consider_matches(&search, "/run/user/", "*/lastcall*");
	if (geteuid() == 0) {
		consider_matches(&search, "/tmp/lastcall-", "[0-9]*");
		consider_matches(&search, "/tmp/lastcall-", "[0-9]*/*" FOLDER_LINK_SUFFIX);
	}
	buf_finish(&search.seen);
	return search.status;
}

bool socket_folder_usable(const char *folder) {
	struct stat file;
	return folder[0] == '/' && lstat(folder, &file) == 0 && S_ISDIR(file.st_mode) &&
	       file.st_uid == geteuid() && (file.st_mode & 022) == 0 && access(folder, W_OK) == 0;
}

const char *socket_folder_pick(const struct strv *folders) {
	char *const *folder = folders->items;
	for (; (*folder)[0] != '@'; folder++) {
		mkdir(*folder, 0700);
		if (socket_folder_usable(*folder)) {
			break;
		}
	}
	return *folder;
}
