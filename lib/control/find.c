#include "control/find.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "config/config.h"
#include "config/path.h"
#include "control/local.h"
#include "control/socket_path.h"
#include "os/fd.h"
#include "os/lock_socket.h"
#include "os/unix.h"

static bool absent(int status) {
	return status == -ENOENT || status == -ECONNREFUSED || status == -ENOTDIR;
}

static bool owns_folder(uid_t uid, const char *socket) {
	char path[PATH_MAX];
	struct stat folder;
	snprintf(path, sizeof(path), "%.*s.", (int)(basename(socket) - socket), socket);
	return socket[0] == '/' && stat(path, &folder) == 0 && folder.st_uid == uid;
}

/*
 * Any user can take a derived name first, and must not be told our requests or be believed. Root
 * may talk to a user in that user's own folder, which is searched after root's.
 */
static int connect_to(const char *socket, bool derived) {
	[[gnu::cleanup(fd_close)]] int fd = local_connect(socket, 0);
	if (fd >= 0 && derived) {
		uid_t uid = unix_peer(fd).uid;
		if (uid != 0 && uid != geteuid() && (geteuid() != 0 || !owns_folder(uid, socket))) {
			return -EPERM;
		}
	}
	return fd_take(&fd);
}

static bool is_ours(int fd) {
	return unix_peer(fd).uid == geteuid();
}

/* Returns whether it answers. Of the reasons why sockets do not, the first telling one is kept. */
static bool try_socket(struct finding *finding, const char *socket, bool derived) {
	int fd = connect_to(socket, derived);
	if (fd >= 0 && derived && finding->abandoned != nullptr && !is_ours(fd)) {
		close(fd);
		return false;
	}
	if (fd >= 0) {
		finding->fd = fd;
		return true;
	}
	if (absent(fd) && finding->abandoned == nullptr && socket_path_has_state(socket)) {
		finding->abandoned = strdup(socket);
	}
	/* Root's folder is closed to us whether or not it holds this socket. */
	bool hidden = fd == -EACCES && derived && access(socket, F_OK) < 0;
	if (absent(fd) || hidden || finding->why.length > 0) {
		return false;
	}
	if (fd == -EACCES) {
		buf_printf(&finding->why,
		           "access denied to %s: only the supervisor's user and its socket_group "
		           "may use it",
		           socket);
	} else if (fd == -EPERM) {
		buf_printf(&finding->why,
		           "%s is served by another user; to trust it, name it with -s", socket);
	} else {
		buf_printf(&finding->why, "cannot connect to %s: %s", socket, strerror(-fd));
	}
	return false;
}

static bool try_derived(struct finding *finding, const char *config,
                        int (*list)(struct strv *sockets, const char *config)) {
	[[gnu::cleanup(strv_finish)]] struct strv sockets = {0};
	if (list(&sockets, config) < 0) {
		buf_add_text(&finding->why, "out of memory");
		return false;
	}
	for (size_t i = 0; i < sockets.count; i++) {
		if (try_socket(finding, sockets.items[i], true)) {
			return true;
		}
	}
	return false;
}

static void explain_silence(struct finding *finding, const char *subject, bool named) {
	if (finding->why.length > 0) {
		return;
	}
	buf_printf(&finding->why, "no supervisor answers %s %s; ", named ? "on" : "for", subject);
	if (finding->abandoned != nullptr) {
		buf_add_text(&finding->why,
		             "one has died there, and its services may still run: `lastcall run` "
		             "takes them over, and `lastcall shutdown` stops them");
	} else {
		buf_add_text(&finding->why, "start one with `lastcall run`");
		buf_add_text(&finding->why, named ? "" : ", or ask as the user who runs it");
	}
}

/*
 * For a socket whose files may have been deleted. Returns whether its supervisor is running, and so
 * has made them again. If only its keeper is left, the socket is an abandoned one.
 */
static bool wake(struct finding *finding, const char *socket) {
	const char *key = socket_path_lock_key(socket);
	if (finding->why.length > 0 || !lock_socket_exists(key)) {
		return false;
	}
	bool running = lock_socket_wake(key);
	if (!running && finding->abandoned == nullptr) {
		finding->abandoned = strdup(socket);
	}
	return running;
}

static bool try_named(struct finding *finding, const char *socket) {
	char current[PATH_MAX];
	struct error ignored;
	[[gnu::cleanup(buf_finish)]] struct buf full = {};
	return try_socket(finding, socket, false) ||
	       (socket[0] != '@' &&
	        path_resolve(getcwd(current, sizeof(current)), socket, &full, &ignored) == 0 &&
	        wake(finding, full.data) && try_socket(finding, socket, false));
}

static bool wake_derived(struct finding *finding, const char *config) {
	[[gnu::cleanup(strv_finish)]] struct strv sockets = {};
	return socket_path_derived(&sockets, config) == 0 && sockets.count > 0 &&
	       wake(finding, sockets.items[0]);
}

static void find_by_config(struct finding *finding, const char *config) {
	if (try_derived(finding, config, socket_path_derived)) {
		return;
	}
	char *socket = config_peek_socket(config);
	bool found =
		(socket != nullptr && try_named(finding, socket)) ||
		try_derived(finding, config, socket_path_search) ||
		(wake_derived(finding, config) && try_derived(finding, config, socket_path_search));
	if (!found && finding->abandoned == nullptr && access(config, F_OK) < 0 &&
	    finding->why.length == 0) {
		buf_printf(&finding->why, "no supervisor answers for %s: %s", config,
		           strerror(errno));
	} else if (!found) {
		explain_silence(finding, socket != nullptr ? socket : config, socket != nullptr);
	}
	free(socket);
}

static void find_the_only_one(struct finding *finding) {
	[[gnu::cleanup(strv_finish)]] struct strv sockets = {0};
	[[gnu::cleanup(buf_finish)]] struct buf choices = {0};
	size_t count = 0;
	if (socket_path_search(&sockets, nullptr) < 0) {
		buf_add_text(&finding->why, "out of memory");
		return;
	}
	for (size_t i = 0; i < sockets.count; i++) {
		int fd = connect_to(sockets.items[i], true);
		/* For root, those of other users count only if it has none of its own. */
		if (fd < 0 ||
		    (geteuid() == 0 && count > 0 && is_ours(finding->fd) && !is_ours(fd))) {
			fd_close(&fd);
			continue;
		}
		fd_close(&finding->fd);
		finding->fd = fd;
		count++;
		char *config = socket_path_config_of(sockets.items[i]);
		buf_printf(&choices, "\n  -s %s  (pid %d%s%s)", sockets.items[i], unix_peer(fd).pid,
		           config != nullptr ? ", " : "", config != nullptr ? config : "");
		free(config);
	}
	if (count == 0) {
		buf_add_text(&finding->why,
		             "no supervisor of yours answers, and there is no lastcall.ini "
		             "here; name a config with -c, or a socket with -s");
	} else if (count > 1) {
		fd_close(&finding->fd);
		buf_printf(&finding->why,
		           "several supervisors are running; choose one with -c or -s:%s",
		           buf_text(&choices));
	}
}

void finding_init(struct finding *finding, const char *socket, const char *config) {
	*finding = (struct finding){.fd = -1};
	socket = socket_path_named(socket);
	if (socket != nullptr) {
		if (!try_named(finding, socket)) {
			explain_silence(finding, socket, true);
		}
		return;
	}
	config = config != nullptr ? config : config_locate(nullptr);
	if (config != nullptr) {
		find_by_config(finding, config);
	} else {
		find_the_only_one(finding);
	}
}

void finding_finish(struct finding *finding) {
	fd_close(&finding->fd);
	free(finding->abandoned);
	buf_finish(&finding->why);
}
