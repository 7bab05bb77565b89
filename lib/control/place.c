/*
 * A derived socket is FOLDER/HASH.sock. The hash is of the config's absolute path with its links
 * left in, so that switching a `current` link does not move the socket. Beside it, a link to the
 * config lets those who reach the same file by another path find the socket too.
 */
#include "control/place.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/hash.h"
#include "control/local.h"

#define ROOT_FOLDER "/run/lastcall"
#define ABSTRACT_FOLDER "@lastcall"
#define SOCKET_SUFFIX ".sock"
#define LINK_SUFFIX ".config"

/* In the order of preference. */
enum folder {
	FOLDER_RUN,
	FOLDER_TMP,
	FOLDER_SHM,
	FOLDER_ABSTRACT,
	FOLDER_COUNT,
};

struct name {
	char text[80];
};

static struct name folder_name(enum folder folder) {
	static const char *const stems[] = {
		[FOLDER_TMP] = "/tmp/lastcall",
		[FOLDER_SHM] = "/dev/shm/lastcall",
		[FOLDER_ABSTRACT] = ABSTRACT_FOLDER,
	};
	struct name name = {ROOT_FOLDER};
	if (folder != FOLDER_RUN) {
		snprintf(name.text, sizeof(name.text), "%s-%u", stems[folder], geteuid());
	}
	return name;
}

static struct name socket_name(enum folder folder, uint64_t hash) {
	struct name name = folder_name(folder);
	size_t length = strlen(name.text);
	snprintf(name.text + length, sizeof(name.text) - length, "/%016" PRIx64 SOCKET_SUFFIX,
	         hash);
	return name;
}

/* The folder that holds the socket if it is a derived one with a file, else FOLDER_COUNT. */
static enum folder folder_of(const char *socket) {
	const char *slash = strrchr(socket, '/');
	uint64_t hash = slash != NULL ? strtoull(slash + 1, NULL, 16) : 0;
	for (enum folder folder = 0; folder < FOLDER_ABSTRACT; folder++) {
		if (strcmp(socket, socket_name(folder, hash).text) == 0) {
			return folder;
		}
	}
	return FOLDER_COUNT;
}

static struct name link_name(const char *derived_socket) {
	struct name name;
	snprintf(name.text, sizeof(name.text), "%.64s" LINK_SUFFIX, derived_socket);
	return name;
}

/* For free(). The current folder is the one that the shell shows, links and all. */
static char *absolute(const char *path) {
	struct buf full = {0};
	if (path[0] != '/') {
		char *current = get_current_dir_name();
		if (current == NULL) {
			return NULL;
		}
		buf_add_text(&full, strcmp(current, "/") != 0 ? current : "");
		free(current);
	}
	while (*path != '\0') {
		size_t length = strcspn(path, "/");
		if (length > 1 || (length == 1 && path[0] != '.')) {
			buf_add_char(&full, '/');
			buf_add(&full, path, length);
		}
		path += length + (path[length] == '/');
	}
	return buf_take(&full);
}

static bool stat_folder(const char *path, struct stat *folder) {
	char text[PATH_MAX];
	snprintf(text, sizeof(text), "%.*s.", (int)(basename(path) - path), path);
	return stat(text, folder) == 0;
}

/* Projects that link to one shared file stay apart, as their relative paths do. */
static bool same_config(const char *a, const char *b) {
	struct stat folder_a;
	struct stat folder_b;
	return strcmp(basename(a), basename(b)) == 0 && stat_folder(a, &folder_a) &&
	       stat_folder(b, &folder_b) && folder_a.st_dev == folder_b.st_dev &&
	       folder_a.st_ino == folder_b.st_ino;
}

const char *place_named(const char *given) {
	const char *named = given != NULL ? given : getenv("LASTCALL_SOCKET");
	return named != NULL && named[0] != '\0' ? named : NULL;
}

bool place_has_state(const char *socket) {
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s" STATE_SUFFIX, socket);
	return socket[0] != '@' && access(path, F_OK) == 0;
}

char *place_config_of(const char *socket) {
	char path[PATH_MAX];
	ssize_t length = folder_of(socket) != FOLDER_COUNT
	                         ? readlink(link_name(socket).text, path, sizeof(path))
	                         : -1;
	return length > 0 ? strndup(path, (size_t)length) : NULL;
}

int place_derived(struct strv *sockets, const char *config_path) {
	char *path = absolute(config_path);
	if (path == NULL) {
		return errno == ENOMEM ? -ENOMEM : 0;
	}
	/* A user's own supervisor comes before root's, which socket_group may have opened. */
	enum folder first = geteuid() == 0 ? FOLDER_RUN : FOLDER_TMP;
	int status = 0;
	for (unsigned i = 0; i < FOLDER_COUNT && status == 0; i++) {
		enum folder folder = (first + i) % FOLDER_COUNT;
		status = strv_add(sockets, socket_name(folder, hash_text(path)).text);
	}
	free(path);
	return status;
}

static int search_folder(struct strv *sockets, enum folder folder, const char *config_path) {
	DIR *entries = opendir(folder_name(folder).text);
	if (entries == NULL) {
		return 0;
	}
	int status = 0;
	for (struct dirent *entry; status == 0 && (entry = readdir(entries)) != NULL;) {
		char *suffix;
		struct name socket = socket_name(folder, strtoull(entry->d_name, &suffix, 16));
		if (strcmp(suffix,
		           config_path != NULL ? SOCKET_SUFFIX LINK_SUFFIX : SOCKET_SUFFIX) != 0) {
			continue;
		}
		char *its_config = config_path != NULL ? place_config_of(socket.text) : NULL;
		if (config_path == NULL ||
		    (its_config != NULL && same_config(config_path, its_config))) {
			status = strv_add(sockets, socket.text);
		}
		free(its_config);
	}
	closedir(entries);
	return status;
}

static int search_abstract(struct strv *sockets) {
	FILE *table = fopen("/proc/net/unix", "re");
	if (table == NULL) {
		return 0;
	}
	int status = 0;
	for (char line[512]; status == 0 && fgets(line, sizeof(line), table) != NULL;) {
		/* This flag marks a listener; its connections are listed under the same name. */
		char *name = strstr(line, " " ABSTRACT_FOLDER "-");
		if (name != NULL && strstr(line, " 00010000 ") != NULL) {
			status = strv_take(sockets, strndup(name + 1, strcspn(name + 1, "\n")));
		}
	}
	fclose(table);
	return status;
}

int place_search(struct strv *sockets, const char *config_path) {
	int status = config_path == NULL ? search_abstract(sockets) : 0;
	for (enum folder folder = 0; folder < FOLDER_ABSTRACT && status == 0; folder++) {
		status = search_folder(sockets, folder, config_path);
	}
	return status;
}

/* Anyone can make a name in /tmp first, so it must prove to be a folder that only we can write. */
static bool folder_usable(enum folder folder) {
	struct name name = folder_name(folder);
	struct stat file;
	return lstat(name.text, &file) == 0 && S_ISDIR(file.st_mode) && file.st_uid == geteuid() &&
	       (file.st_mode & 022) == 0 && access(name.text, W_OK) == 0;
}

/* Sets `*path` to where an earlier supervisor of this config has left its state, if one has. */
static int find_state(char **path, const char *config_path) {
	CLEANUP(strv_finish) struct strv sockets = {0};
	if (place_derived(&sockets, config_path) < 0 || place_search(&sockets, config_path) < 0) {
		return -ENOMEM;
	}
	for (size_t i = 0; i < sockets.count; i++) {
		enum folder folder = folder_of(sockets.items[i]);
		if (folder != FOLDER_COUNT && place_has_state(sockets.items[i]) &&
		    folder_usable(folder)) {
			*path = strdup(sockets.items[i]);
			return *path != NULL ? 0 : -ENOMEM;
		}
	}
	return 0;
}

static enum folder make_derived_folder(void) {
	enum folder folder = geteuid() == 0 ? FOLDER_RUN : FOLDER_TMP;
	for (; folder < FOLDER_ABSTRACT; folder++) {
		mkdir(folder_name(folder).text, 0700);
		if (folder_usable(folder)) {
			break;
		}
	}
	return folder;
}

/* Containers can share their folders, but not the pid namespace in which each is PID 1. */
static uint64_t wrapper_hash(void) {
	struct stat space = {0};
	stat("/proc/self/ns/pid", &space);
	return hash_add(HASH_START, &space.st_ino, sizeof(space.st_ino));
}

static int derive_socket(char **path, const char *config_path, struct error *error) {
	if (config_path != NULL && find_state(path, config_path) < 0) {
		return error_no_memory(error);
	}
	if (*path != NULL) {
		return 0;
	}
	char *config = config_path != NULL ? absolute(config_path) : NULL;
	if (config_path != NULL && config == NULL) {
		return error_system(error, errno, "cannot find the folder of %s", config_path);
	}
	enum folder folder = make_derived_folder();
	struct name socket =
		socket_name(folder, config != NULL ? hash_text(config) : wrapper_hash());
	/* Without the link, the socket is still found by the path that it was derived from. */
	if (config != NULL && folder != FOLDER_ABSTRACT) {
		(void)!symlink(config, link_name(socket.text).text);
	}
	free(config);
	*path = strdup(socket.text);
	return *path != NULL ? 0 : error_no_memory(error);
}

/* Whatever the umask, others may pass through: it is the socket's own mode that keeps them out. */
static int make_folders(char *path, struct error *error) {
	int status = 0;
	for (char *slash = path; status == 0 && (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		if (mkdir(path, 0755) == 0 ? chmod(path, 0755) < 0 : errno != EEXIST) {
			status = error_system(error, errno, "cannot make the socket's folder %s",
			                      path);
		}
		*slash = '/';
	}
	return status;
}

int place_socket(char **path, const char *given, const char *configured, const char *config_path,
                 bool derive, struct error *error) {
	*path = NULL;
	const char *named = place_named(given);
	named = named != NULL ? named : configured;
	if (named == NULL) {
		return derive ? derive_socket(path, config_path, error) : 0;
	}
	char *full = named[0] == '@' ? strdup(named) : absolute(named);
	if (full == NULL) {
		return error_system(error, errno, "cannot find the folder of %s", named);
	}
	int status = full[0] == '/' ? make_folders(full, error) : 0;
	if (status < 0) {
		free(full);
		return status;
	}
	*path = full;
	return 0;
}

void place_share(const char *socket) {
	enum folder folder = folder_of(socket);
	if (folder != FOLDER_COUNT && folder_usable(folder)) {
		chmod(folder_name(folder).text, 0755);
	}
}

void place_remove(const char *socket) {
	local_remove(socket);
	if (folder_of(socket) != FOLDER_COUNT) {
		unlink(link_name(socket).text);
	}
}
