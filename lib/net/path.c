#include "net/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "net/diag.h"
#include "net/group.h"
#include "net/inet.h"
#include "os/fd.h"
#include "os/unix.h"

constexpr mode_t SOCKET_MODE = 0660;

/* It may be longer than a socket's address can be. */
struct private_path {
	char text[sizeof(((struct sockaddr_un *)nullptr)->sun_path) + 32];
};

static const char *public_path(const struct listener *listener) {
	return listener->row->address.un.sun_path;
}

static struct private_path private_path(const struct listener *listener) {
	const char *path = public_path(listener);
	struct private_path private;
	snprintf(private.text, sizeof(private.text), "%.*s/.lastcall-%x",
	         (int)(strrchr(path, '/') - path), path, listener->row->socket_id);
	return private;
}

static bool is_its_file(const struct listener *listener, const struct stat *file) {
	return S_ISSOCK(file->st_mode) && file->st_ino == listener->row->file_inode;
}

static bool is_at(const struct listener *listener, const char *path) {
	struct stat file;
	return lstat(path, &file) == 0 && is_its_file(listener, &file);
}

static bool is_reachable(const struct listener *listener) {
	return listener->row->kind == LISTENER_PATH && listener_is_listening(listener) &&
	       (is_at(listener, public_path(listener)) ||
	        is_at(listener, private_path(listener).text));
}

int path_connect(const struct listener *listener, int fd) {
	if (is_at(listener, public_path(listener))) {
		return unix_connect(fd, public_path(listener));
	}
	return unix_connect(fd, private_path(listener).text);
}

bool path_is_wanted(const struct listener *listener) {
	site_for_each(other, listener->site) {
		if (other->row->socket_id == listener->row->socket_id && listener_is_open(other)) {
			return true;
		}
	}
	return false;
}

/* The listener whose socket has the public name, or nullptr. */
static struct listener *find_published(const struct site *site) {
	struct stat file;
	if (lstat(site->address.un.sun_path, &file) == 0) {
		site_for_each(listener, site) {
			if (is_its_file(listener, &file)) {
				return listener;
			}
		}
	}
	return nullptr;
}

/* The listener that traffic belongs to, or nullptr. Among equals, the name stays where it is. */
static struct listener *find_best(const struct site *site, const struct listener *published) {
	struct listener *best = nullptr;
	int best_score = 0;
	site_for_each(listener, site) {
		int score = listen_state_rank(listener->row->listen_state) * 2 +
		            (published && published->row->socket_id == listener->row->socket_id);
		if (listener_is_open(listener) && score > best_score && is_reachable(listener)) {
			best = listener;
			best_score = score;
		}
	}
	return best;
}

/* Only a socket that nobody listens on may be replaced. */
static int check_free(const struct address *address, struct error *error) {
	struct stat file;
	if (lstat(address->un.sun_path, &file) < 0) {
		return errno == ENOENT ? 0 : error_system(error, errno, "cannot look at it");
	}
	if (!S_ISSOCK(file.st_mode)) {
		return error_set(error, EEXIST,
		                 "it exists and is not a socket; remove it or choose another path");
	}
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(address);
	int result = fd < 0 ? fd : unix_connect(fd, address->un.sun_path);
	if (result == 0 || result == -EAGAIN || result == -EPROTOTYPE) {
		return error_set(
			error, EADDRINUSE,
			"another program is listening there; stop it or choose another path");
	}
	return result == -ECONNREFUSED || result == -ENOENT
	               ? 0
	               : error_system(error, -result, "cannot tell whether it is in use");
}

static int publish(const struct site *site, struct error *error) {
	const char *path = site->address.un.sun_path;
	const struct listener *published = find_published(site);
	const struct listener *best = find_best(site, published);
	if (best == nullptr || (published && published->row->socket_id == best->row->socket_id)) {
		return 0;
	}
	int result = published == nullptr ? check_free(&site->address, error) : 0;
	if (result < 0) {
		return result;
	}
	if (published != nullptr && path_is_wanted(published)) {
		/* It may be probed, or get the traffic back. Failing that, the better one still
		 * wins. */
		(void)!link(path, private_path(published).text);
	}
	if (rename(private_path(best).text, path) < 0) {
		return error_system(error, errno, "cannot put the socket in place");
	}
	return 0;
}

/*
 * The service may be able to swap files in this folder, so the file is opened without following a
 * link and examined before it is changed. A new one is known by its mode of 0.
 */
static int grant(struct listener *listener, const struct path_options *options,
                 struct error *error) {
	bool published = is_at(listener, public_path(listener));
	struct private_path private = private_path(listener);
	[[gnu::cleanup(fd_close)]]
	int fd = open(published ? public_path(listener) : private.text,
	              O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat file;
	if (fd < 0 || fstat(fd, &file) < 0) {
		return error_system(error, errno, "cannot open the socket's file");
	}
	if (listener->row->file_inode == 0 && file.st_mode == S_IFSOCK) {
		listener->row->file_inode = file.st_ino;
	}
	if (!is_its_file(listener, &file)) {
		return error_set(error, EPERM, "something replaced the socket's file");
	}
	char name[32];
	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	uid_t uid = options->uid != (uid_t)-1 ? options->uid : geteuid();
	mode_t mode = options->mode != 0 ? options->mode : SOCKET_MODE;
	if (fchownat(fd, "", uid, options->gid, AT_EMPTY_PATH) < 0 ||
	    ((file.st_mode & 07777) != mode && chmod(name, mode) < 0)) {
		return error_system(error, errno, "cannot give the socket to its user and group");
	}
	return 0;
}

static int start_listening(struct listener *listener, const struct path_options *options,
                           struct error *error) {
	int fd = listener_fd(listener);
	struct private_path private = private_path(listener);
	/* No living socket has our number, so whatever has this name was left behind. */
	unlink(private.text);
	int result = fchmod(fd, 0) < 0 ? -errno : unix_bind(fd, private.text);
	if (result == -ENOENT) {
		return error_set(error, ENOENT, "its folder does not exist");
	}
	struct address name;
	result = result < 0 ? result : socket_address(fd, &name);
	if (result < 0) {
		return error_system(error, -result, "cannot make a socket in its folder");
	}
	listener->row->name_hash = diag_name_hash(&name);
	result = grant(listener, options, error);
	if (result == 0 && listen(fd, INT_MAX) < 0) {
		return error_system(error, errno, "cannot make a listener");
	}
	return result;
}

static int add(struct listeners *listeners, const struct listener_row *model,
               const struct path_options *options, struct listener **added, struct error *error) {
	struct site *site = registry_site(listeners, &model->address);
	const struct listener *source = options->shared && site != nullptr
	                                        ? find_best(site, find_published(site))
	                                        : nullptr;
	struct listener_row row = *model;
	row.kind = LISTENER_PATH;
	if (source != nullptr) {
		row.file_inode = source->row->file_inode;
		row.name_hash = source->row->name_hash;
	}
	int fd = source != nullptr ? fcntl(listener_fd(source), F_DUPFD_CLOEXEC, 0)
	                           : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0) {
		return error_system(error, errno, "cannot make a socket");
	}
	int result = registry_add(listeners, &row, fd, added, error);
	if (result < 0) {
		return result;
	}
	result = source != nullptr ? grant(*added, options, error)
	                           : start_listening(*added, options, error);
	if (result == 0) {
		result = publish((*added)->site, error);
	}
	if (result < 0) {
		registry_abandon(listeners, *added);
	}
	return result;
}

int path_open(struct listeners *listeners, const struct listener_row *model,
              const struct path_options *options, struct listener **listener, struct error *error) {
	if (model->address.un.sun_path[0] != '/') {
		return error_set(error, EINVAL, "a Unix socket needs a full path");
	}
	if (*listener != nullptr && is_reachable(*listener)) {
		return grant(*listener, options, error);
	}
	if (*listener != nullptr) {
		registry_abandon(listeners, *listener);
	}
	return add(listeners, model, options, listener, error);
}

int path_settle(struct listeners *listeners, struct site *site) {
	struct error error;
	int result = publish(site, &error);
	const struct listener *published = find_published(site);
	if (result == 0 && published != nullptr && !path_is_wanted(published) &&
	    unlink(public_path(published)) < 0) {
		result = -errno;
	}
	site_for_each(listener, site) {
		if (listener->row->kind != LISTENER_PATH || listener_is_open(listener)) {
			continue;
		}
		if (!path_is_wanted(listener)) {
			unlink(private_path(listener).text);
		}
		if (listener->row->listen_state == LISTEN_CLOSED) {
			registry_remove(listeners, listener);
		}
	}
	return result;
}
