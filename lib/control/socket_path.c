/*
 * A derived socket is FOLDER/HASH.sock. The hash is of the config's absolute path with its links
 * left in, so that switching a `current` link does not move the socket. Two links beside it
 * serve those who reach the same file by another path: one leads where that path leads now, and
 * one where it led at the start, which is where a shell that went there then still stands.
 */
#include "control/socket_path.h"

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
#include "config/path.h"
#include "control/local.h"

#define ROOT_FOLDER "/run/lastcall"
#define ABSTRACT_FOLDER "@lastcall"
#define SOCKET_SUFFIX ".sock"
#define CONFIG_SUFFIX ".config"
#define ORIGIN_SUFFIX ".origin"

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

static enum folder first_folder(void) {
	return geteuid() == 0 ? FOLDER_RUN : FOLDER_TMP;
}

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
	uint64_t hash = slash != nullptr ? strtoull(slash + 1, nullptr, 16) : 0;
	for (enum folder folder = 0; folder < FOLDER_ABSTRACT; folder++) {
		if (strcmp(socket, socket_name(folder, hash).text) == 0) {
			return folder;
		}
	}
	return FOLDER_COUNT;
}

static struct name link_name(const char *derived_socket, const char *suffix) {
	struct name name;
	snprintf(name.text, sizeof(name.text), "%.64s%.8s", derived_socket, suffix);
	return name;
}

static bool read_link(const char *derived_socket, const char *suffix, char target[PATH_MAX]) {
	ssize_t length = readlink(link_name(derived_socket, suffix).text, target, PATH_MAX - 1);
	target[length > 0 ? length : 0] = '\0';
	return length > 0;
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

const char *socket_path_named(const char *given) {
	const char *named = given != nullptr ? given : getenv("LASTCALL_SOCKET");
	return named != nullptr && named[0] != '\0' ? named : nullptr;
}

bool socket_path_has_state(const char *socket) {
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s" STATE_SUFFIX, socket);
	return socket[0] != '@' && access(path, F_OK) == 0;
}

char *socket_path_config_of(const char *socket) {
	char path[PATH_MAX];
	return socket[0] != '@' && read_link(socket, CONFIG_SUFFIX, path) ? strdup(path) : nullptr;
}

int socket_path_derived(struct strv *sockets, const char *config_path) {
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	struct error error;
	int status = path_resolve(nullptr, config_path, &path, &error);
	if (status < 0) {
		return status == -ENOMEM ? status : 0;
	}
	/* A user's own supervisor comes before root's, which socket_group may have opened. */
	for (unsigned i = 0; i < FOLDER_COUNT && status == 0; i++) {
		enum folder folder = (first_folder() + i) % FOLDER_COUNT;
		status = strv_add(sockets, socket_name(folder, hash_text(path.data)).text);
	}
	return status;
}

static bool links_to(const char *socket, const char *suffix, const char *config_path) {
	char target[PATH_MAX];
	return read_link(socket, suffix, target) && same_config(config_path, target);
}

static int search_folder(struct strv *sockets, enum folder folder, const char *config_path) {
	DIR *entries = opendir(folder_name(folder).text);
	if (entries == nullptr) {
		return 0;
	}
	const char *wanted = config_path != nullptr ? SOCKET_SUFFIX CONFIG_SUFFIX : SOCKET_SUFFIX;
	int status = 0;
	for (struct dirent *entry; status == 0 && (entry = readdir(entries)) != nullptr;) {
		char *suffix;
		struct name socket = socket_name(folder, strtoull(entry->d_name, &suffix, 16));
		if (strcmp(suffix, wanted) == 0 &&
		    (config_path == nullptr || links_to(socket.text, CONFIG_SUFFIX, config_path) ||
		     links_to(socket.text, ORIGIN_SUFFIX, config_path))) {
			status = strv_add(sockets, socket.text);
		}
	}
	closedir(entries);
	return status;
}

static int search_abstract(struct strv *sockets) {
	FILE *table = fopen("/proc/net/unix", "re");
	if (table == nullptr) {
		return 0;
	}
	int status = 0;
	for (char line[512]; status == 0 && fgets(line, sizeof(line), table) != nullptr;) {
		/* This flag marks a listener; its connections are listed under the same name. */
		char *name = strstr(line, " " ABSTRACT_FOLDER "-");
		if (name != nullptr && strstr(line, " 00010000 ") != nullptr) {
			status = strv_take(sockets, strndup(name + 1, strcspn(name + 1, "\n")));
		}
	}
	fclose(table);
	return status;
}

int socket_path_search(struct strv *sockets, const char *config_path) {
	int status = config_path == nullptr ? search_abstract(sockets) : 0;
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
	[[gnu::cleanup(strv_finish)]] struct strv sockets = {0};
	if (socket_path_derived(&sockets, config_path) < 0 ||
	    socket_path_search(&sockets, config_path) < 0) {
		return -ENOMEM;
	}
	for (size_t i = 0; i < sockets.count; i++) {
		enum folder folder = folder_of(sockets.items[i]);
		if (folder != FOLDER_COUNT && socket_path_has_state(sockets.items[i]) &&
		    folder_usable(folder)) {
			*path = strdup(sockets.items[i]);
			return *path != nullptr ? 0 : -ENOMEM;
		}
	}
	return 0;
}

static enum folder make_derived_folder(void) {
	enum folder folder = first_folder();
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

/* If this fails, the socket is still found by the path that it was derived from. */
static void make_links(const char *socket, char *config) {
	(void)!symlink(config, link_name(socket, CONFIG_SUFFIX).text);
	char *name = basename(config);
	name[-1] = '\0';
	char folder[PATH_MAX];
	[[gnu::cleanup(buf_finish)]] struct buf origin = {0};
	if (realpath(config, folder) != nullptr && strcmp(folder, config) != 0) {
		buf_printf(&origin, "%s/%s", folder, name);
		(void)!symlink(buf_text(&origin), link_name(socket, ORIGIN_SUFFIX).text);
	}
	name[-1] = '/';
}

static int derive_socket(char **path, const char *config_path, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf config = {0};
	if (config_path != nullptr) {
		int status = find_state(path, config_path) < 0 ? error_no_memory(error) : 0;
		if (status == 0 && *path == nullptr) {
			status = path_resolve(nullptr, config_path, &config, error);
		}
		if (status < 0 || *path != nullptr) {
			return status;
		}
	}
	enum folder folder = make_derived_folder();
	uint64_t hash = config.data != nullptr ? hash_text(config.data) : wrapper_hash();
	struct name socket = socket_name(folder, hash);
	if (config.data != nullptr && folder != FOLDER_ABSTRACT) {
		make_links(socket.text, config.data);
	}
	*path = strdup(socket.text);
	return *path != nullptr ? 0 : error_no_memory(error);
}

/* Whatever the umask, others may pass through: it is the socket's own mode that keeps them out. */
static int make_folders(char *path, struct error *error) {
	int status = 0;
	for (char *slash = path; status == 0 && (slash = strchr(slash + 1, '/')) != nullptr;) {
		*slash = '\0';
		if (mkdir(path, 0755) == 0 ? chmod(path, 0755) < 0 : errno != EEXIST) {
			status = error_system(error, errno, "cannot make the socket's folder %s",
			                      path);
		}
		*slash = '/';
	}
	return status;
}

int socket_path_choose(char **path, const char *given, const char *configured,
                       const char *config_path, bool derive, struct error *error) {
	*path = nullptr;
	const char *named = socket_path_named(given);
	named = named != nullptr ? named : configured;
	if (named == nullptr) {
		return derive ? derive_socket(path, config_path, error) : 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf full = {0};
	if (named[0] == '@') {
		buf_add_text(&full, named);
	} else {
		/* With the real current folder: a link to that may be switched while we run. */
		char current[PATH_MAX];
		int status = path_resolve(getcwd(current, sizeof(current)), named, &full, error);
		status = status < 0 ? status : make_folders(full.data, error);
		if (status < 0) {
			return status;
		}
	}
	*path = buf_take(&full);
	return *path != nullptr ? 0 : error_no_memory(error);
}

void socket_path_share(const char *socket) {
	enum folder folder = folder_of(socket);
	if (folder != FOLDER_COUNT && folder_usable(folder)) {
		chmod(folder_name(folder).text, 0755);
	}
}

void socket_path_remove(const char *socket) {
	local_remove(socket);
	if (folder_of(socket) != FOLDER_COUNT) {
		unlink(link_name(socket, CONFIG_SUFFIX).text);
		unlink(link_name(socket, ORIGIN_SUFFIX).text);
	}
}
