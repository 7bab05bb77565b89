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
#include "control/socket_folders.h"
#include "os/lock_socket.h"

#define SOCKET_SUFFIX ".sock"
#define CONFIG_SUFFIX ".config"
#define ORIGIN_SUFFIX ".origin"
constexpr size_t HASH_DIGITS = 16;

struct name {
	char text[PATH_MAX];
};

static struct name socket_name(const char *folder, uint64_t hash) {
	struct name name;
	snprintf(name.text, sizeof(name.text), "%s/%016" PRIx64 SOCKET_SUFFIX, folder, hash);
	return name;
}

static bool is_derived(const char *socket) {
	const char *name = basename(socket);
	return socket[0] == '/' && strspn(name, "0123456789abcdef") == HASH_DIGITS &&
	       strcmp(name + HASH_DIGITS, SOCKET_SUFFIX) == 0;
}

static uint64_t hash_of(const char *derived_socket) {
	return strtoull(basename(derived_socket), nullptr, 16);
}

static struct name folder_of(const char *socket) {
	struct name name;
	snprintf(name.text, sizeof(name.text), "%.*s", (int)(basename(socket) - socket) - 1,
	         socket);
	return name;
}

static struct name link_name(const char *derived_socket, const char *suffix) {
	struct name name;
	snprintf(name.text, sizeof(name.text), "%.4000s%.8s", derived_socket, suffix);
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

const char *socket_path_lock_key(const char *socket) {
	return is_derived(socket) ? basename(socket) : socket;
}

int socket_path_derived(struct strv *sockets, const char *config_path) {
	[[gnu::cleanup(buf_finish)]] struct buf path = {};
	[[gnu::cleanup(strv_finish)]] struct strv folders = {};
	struct error error;
	int status = path_resolve(nullptr, config_path, &path, &error);
	if (status < 0) {
		return status == -ENOMEM ? status : 0;
	}
	status = socket_folders_preferred(&folders, false);
	/* A user's own supervisor comes before root's, which socket_group may have opened. */
	status = status == 0 && geteuid() != 0 ? strv_add(&folders, ROOT_FOLDER) : status;
	for (size_t i = 0; i < folders.count && status == 0; i++) {
		status =
			strv_add(sockets, socket_name(folders.items[i], hash_text(path.data)).text);
	}
	return status;
}

static bool links_to(const char *socket, const char *suffix, const char *config_path) {
	char target[PATH_MAX];
	return read_link(socket, suffix, target) && same_config(config_path, target);
}

static int search_folder(struct strv *sockets, const char *folder, const char *config_path) {
	DIR *entries = opendir(folder);
	if (entries == nullptr) {
		return 0;
	}
	const char *wanted = config_path != nullptr ? SOCKET_SUFFIX CONFIG_SUFFIX : SOCKET_SUFFIX;
	int status = 0;
	for (struct dirent *entry; status == 0 && (entry = readdir(entries)) != nullptr;) {
		char *suffix;
		uint64_t hash = strtoull(entry->d_name, &suffix, 16);
		if (suffix != entry->d_name + HASH_DIGITS || strcmp(suffix, wanted) != 0) {
			continue;
		}
		struct name socket = socket_name(folder, hash);
		if (config_path == nullptr || links_to(socket.text, CONFIG_SUFFIX, config_path) ||
		    links_to(socket.text, ORIGIN_SUFFIX, config_path)) {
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
		char *name = strstr(line, " " ABSTRACT_FOLDER);
		if (name != nullptr && strstr(line, " 00010000 ") != nullptr) {
			status = strv_take(sockets, strndup(name + 1, strcspn(name + 1, "\n")));
		}
	}
	fclose(table);
	return status;
}

int socket_path_search(struct strv *sockets, const char *config_path) {
	[[gnu::cleanup(strv_finish)]] struct strv folders = {};
	int status = config_path == nullptr ? search_abstract(sockets) : 0;
	status = status < 0 ? status : socket_folders_search(&folders);
	for (size_t i = 0; i < folders.count && status == 0; i++) {
		status = search_folder(sockets, folders.items[i], config_path);
	}
	return status;
}

/* Sets `*path` to where an earlier supervisor of this config has left its state, if one has. */
static int find_state(char **path, const char *config_path) {
	[[gnu::cleanup(strv_finish)]] struct strv sockets = {};
	if (socket_path_derived(&sockets, config_path) < 0 ||
	    socket_path_search(&sockets, config_path) < 0) {
		return -ENOMEM;
	}
	for (size_t i = 0; i < sockets.count; i++) {
		if (socket_path_has_state(sockets.items[i]) &&
		    socket_folder_usable(folder_of(sockets.items[i]).text)) {
			*path = strdup(sockets.items[i]);
			return *path != nullptr ? 0 : -ENOMEM;
		}
	}
	return 0;
}

/* Containers can share their folders, but not the pid namespace in which each is PID 1. */
static uint64_t wrapper_hash(void) {
	struct stat space = {0};
	stat("/proc/self/ns/pid", &space);
	return hash_add(HASH_START, &space.st_ino, sizeof(space.st_ino));
}

static struct name folder_link_name(const char *fixed_folder, const char *socket) {
	return link_name(socket_name(fixed_folder, hash_of(socket)).text, FOLDER_LINK_SUFFIX);
}

/* For clients that lack the variable which named the socket's folder. */
static void link_folder(const char *socket) {
	[[gnu::cleanup(strv_finish)]] struct strv fixed = {};
	struct name folder = folder_of(socket);
	const char *home = socket_folders_fixed(&fixed) == 0 ? socket_folder_pick(&fixed) : "@";
	if (home[0] != '@' && strcmp(home, folder.text) != 0) {
		unlink(folder_link_name(home, socket).text);
		(void)!symlink(folder.text, folder_link_name(home, socket).text);
	}
}

/* If this fails, the socket is still found by the path that it was derived from. */
static void link_config(const char *socket, const char *config) {
	(void)!symlink(config, link_name(socket, CONFIG_SUFFIX).text);
	char folder[PATH_MAX];
	[[gnu::cleanup(buf_finish)]] struct buf origin = {};
	if (realpath(folder_of(config).text, folder) != nullptr &&
	    strcmp(folder, folder_of(config).text) != 0) {
		buf_printf(&origin, "%s/%s", folder, basename(config));
		(void)!symlink(buf_text(&origin), link_name(socket, ORIGIN_SUFFIX).text);
	}
}

/* Takes the best of `folders` and those that we prefer. */
static int settle_in(char **path, struct strv *folders, uint64_t hash,
                     const struct socket_spec *spec, struct error *error) {
	if (socket_folders_preferred(folders, spec->shared) < 0 ||
	    (*path = strdup(socket_name(socket_folder_pick(folders), hash).text)) == nullptr) {
		return error_no_memory(error);
	}
	if ((*path)[0] != '@') {
		link_folder(*path);
	}
	if ((*path)[0] != '@' && spec->config_path != nullptr) {
		link_config(*path, spec->config_path);
	}
	return 0;
}

static int derive_socket(char **path, const struct socket_spec *spec, struct error *error) {
	[[gnu::cleanup(strv_finish)]] struct strv folders = {};
	if (spec->config_path != nullptr && find_state(path, spec->config_path) < 0) {
		return error_no_memory(error);
	}
	uint64_t hash =
		spec->config_path != nullptr ? hash_text(spec->config_path) : wrapper_hash();
	bool wanted = *path == nullptr &&
	              (spec->create || lock_socket_exists(basename(socket_name("", hash).text)));
	return wanted ? settle_in(path, &folders, hash, spec, error) : 0;
}

/* Whatever the umask, others may pass through: it is the socket's own mode that keeps them out. */
int socket_path_make_folder(const char *socket, struct error *error) {
	struct name name = link_name(socket, "");
	char *path = name.text;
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

int socket_path_choose(char **path, const struct socket_spec *spec, struct error *error) {
	*path = nullptr;
	const char *named = socket_path_named(spec->given);
	named = named != nullptr ? named : spec->configured;
	if (named == nullptr) {
		return spec->derive ? derive_socket(path, spec, error) : 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf full = {};
	if (named[0] == '@') {
		buf_add_text(&full, named);
	} else {
		/* With the real current folder: a link to that may be switched while we run. */
		char current[PATH_MAX];
		int status = path_resolve(getcwd(current, sizeof(current)), named, &full, error);
		if (status < 0 ||
		    (spec->create && (status = socket_path_make_folder(full.data, error)) < 0)) {
			return status;
		}
	}
	*path = buf_take(&full);
	return *path != nullptr ? 0 : error_no_memory(error);
}

int socket_path_renew(char **path, const char *socket, const struct socket_spec *spec,
                      struct error *error) {
	[[gnu::cleanup(strv_finish)]] struct strv folders = {};
	if (is_derived(socket)) {
		return strv_add(&folders, folder_of(socket).text) < 0
		               ? error_no_memory(error)
		               : settle_in(path, &folders, hash_of(socket), spec, error);
	}
	*path = strdup(socket);
	return *path != nullptr ? socket_path_make_folder(socket, error) : error_no_memory(error);
}

void socket_path_share(const char *socket) {
	[[gnu::cleanup(strv_finish)]] struct strv fixed = {};
	struct name folder = folder_of(socket);
	bool ours = is_derived(socket) && socket_folder_usable(folder.text) &&
	            socket_folders_fixed(&fixed) == 0;
	for (size_t i = 0; ours && i < fixed.count; i++) {
		if (strcmp(fixed.items[i], folder.text) == 0) {
			chmod(folder.text, 0755);
		}
	}
}

void socket_path_remove(const char *socket) {
	[[gnu::cleanup(strv_finish)]] struct strv fixed = {};
	local_remove(socket);
	if (!is_derived(socket) || socket_folders_fixed(&fixed) < 0) {
		return;
	}
	unlink(link_name(socket, CONFIG_SUFFIX).text);
	unlink(link_name(socket, ORIGIN_SUFFIX).text);
	for (size_t i = 0; i < fixed.count; i++) {
		if (socket_folder_usable(fixed.items[i])) {
			unlink(folder_link_name(fixed.items[i], socket).text);
		}
	}
}
