#include "supervisor/repair.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "control/endpoint.h"
#include "control/server.h"
#include "control/socket_path.h"
#include "os/account.h"
#include "os/fd.h"
#include "os/lock_socket.h"
#include "os/loop.h"
#include "os/spawn.h"
#include "supervisor/logging.h"
#include "supervisor/reload.h"
#include "supervisor/supervisor.h"
#include "supervisor/watch_keeper.h"

/* Time for an `rm -r` to finish. */
constexpr usec_t SOON_US = 200 * USEC_PER_MS;
constexpr usec_t RETRY_US = USEC_PER_SEC;

/*
 * Asks for one SIGIO. Closing an inotify descriptor would add some milliseconds to every exit. A
 * wrapper passes signals on, so it waits until a client comes to its lock socket.
 */
static void watch_folder(struct supervisor *supervisor) {
	struct repair *repair = &supervisor->repair;
	const char *socket = supervisor->socket;
	fd_close(&repair->watched);
	if (supervisor->saved.head != nullptr && !supervisor->mode.transparent) {
		char *folder = strndup(socket, (size_t)(basename(socket) - socket));
		repair->watched =
			folder != nullptr ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
		fcntl(repair->watched, F_NOTIFY, DN_DELETE | DN_RENAME);
		free(folder);
	}
}

/* Without its group, the socket still serves its owner. */
static int open_control(struct supervisor *supervisor, struct error *error) {
	static const struct control_ops ops = {reload, reexec};
	const struct account *account = nullptr;
	int found = account_find(nullptr, supervisor->core.config->socket_group, &account, error);
	struct control_spec spec = {
		.loop = supervisor->loop,
		.core = &supervisor->core,
		.logger = supervisor->logger,
		.path = supervisor->socket,
		.group = found == 0 ? account->gid : (gid_t)-1,
		.ops = &ops,
		.data = supervisor,
	};
	int result = control_create(&supervisor->control, &spec, error);
	return result == 0 && found < 0 ? error_wrap(error, -found, "socket_group") : result;
}

static int open_missing(struct supervisor *supervisor, struct error *error) {
	const struct address *http = supervisor->core.config->http;
	int control = supervisor->control == nullptr && supervisor->socket != nullptr
	                      ? open_control(supervisor, error)
	                      : 0;
	int endpoint = supervisor->endpoint == nullptr && http != nullptr &&
	                               supervisor->options.task == SUPERVISOR_RUN
	                       ? endpoint_create(&supervisor->endpoint, supervisor->loop,
	                                         &supervisor->core, http, error)
	                       : 0;
	return endpoint < 0 ? endpoint : control;
}

static int move_state(struct supervisor *supervisor, const char *socket, struct error *error) {
	struct saved *saved = &supervisor->saved;
	bool keeper_sees_them = saved_is_in_place(saved);
	int result = saved_move(saved, socket, error);
	if (!keeper_sees_them && tables_are_in(saved->folder)) {
		keeping_renew(supervisor);
	}
	if (result == 0) {
		logger_save_again(supervisor->logger);
		result = settings_write(supervisor, supervisor->core.config, error);
	}
	return result;
}

static int make_again(struct supervisor *supervisor, struct error *error) {
	const struct config *config = supervisor->core.config;
	struct socket_spec spec = {.config_path = config->path,
	                           .shared = config->socket_group != nullptr};
	char *socket = nullptr;
	int result = socket_path_renew(&socket, supervisor->socket, &spec, error);
	if (result == 0 && socket[0] == '@') {
		result = error_set(error, EROFS, "there is no writable folder for the state");
	}
	if (result == 0) {
		result = move_state(supervisor, socket, error);
	}
	if (result < 0 || strcmp(socket, supervisor->socket) == 0) {
		free(socket);
		socket = nullptr;
	}
	char *old = socket != nullptr ? supervisor->socket : nullptr;
	supervisor->socket = socket != nullptr ? socket : supervisor->socket;
	if (result == 0 && supervisor->control != nullptr) {
		result = control_rebind(supervisor->control, supervisor->socket, error);
	}
	free(old);
	return result;
}

static bool something_deleted(const struct supervisor *supervisor) {
	return supervisor->saved.head != nullptr &&
	       (!saved_is_in_place(&supervisor->saved) ||
	        (supervisor->control != nullptr && access(supervisor->socket, F_OK) < 0));
}

static void note_outcome(struct supervisor *supervisor, int result) {
	supervisor->repair.failing = result < 0;
	if (result < 0) {
		timer_set(supervisor->loop, &supervisor->repair.timer, RETRY_US);
	}
}

int repair_open(struct supervisor *supervisor, struct error *error) {
	int result = open_missing(supervisor, error);
	watch_folder(supervisor);
	note_outcome(supervisor, result);
	return result;
}

void repair_now(struct supervisor *supervisor) {
	struct error error;
	watch_folder(supervisor);
	bool deleted = something_deleted(supervisor);
	/* A child that is being spawned writes its pid to a table, which must not move meanwhile.
	 */
	spawn_collect(deleted);
	if (deleted && spawn_next_look() != USEC_NEVER) {
		repair_soon(supervisor);
		return;
	}
	int result = deleted ? make_again(supervisor, &error) : 0;
	if (deleted && result == 0) {
		watch_folder(supervisor);
		log_supervisor(
			supervisor, LOG_WARNING,
			"the control socket or the state folder was deleted; both are at %s again",
			supervisor->socket);
	}
	if (result == 0) {
		result = open_missing(supervisor, &error);
	}
	if (result < 0 && !supervisor->repair.failing) {
		log_supervisor(supervisor, LOG_ERR, "%s; trying again", error.text);
	}
	note_outcome(supervisor, result);
}

void repair_soon(struct supervisor *supervisor) {
	if (!ev_is_active(&supervisor->repair.timer)) {
		timer_set(supervisor->loop, &supervisor->repair.timer, SOON_US);
	}
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	repair_now(CONTAINER_OF(timer, struct supervisor, repair.timer));
}

static void on_visitor(struct ev_loop *loop, ev_io *io, int events) {
	io_revive(loop, io, events);
	repair_now(CONTAINER_OF(io, struct supervisor, repair.lock_socket));
	lock_socket_answer(io->fd);
}

void repair_begin(struct supervisor *supervisor) {
	struct repair *repair = &supervisor->repair;
	int fd = supervisor->saved.head != nullptr
	                 ? lock_socket_listen(socket_path_lock_key(supervisor->socket))
	                 : -1;
	ev_init(&repair->timer, on_timer);
	ev_io_init(&repair->lock_socket, on_visitor, fd, EV_READ);
	if (fd >= 0) {
		ev_io_start(supervisor->loop, &repair->lock_socket);
	}
}

void repair_end(struct supervisor *supervisor) {
	struct repair *repair = &supervisor->repair;
	ev_timer_stop(supervisor->loop, &repair->timer);
	ev_io_stop(supervisor->loop, &repair->lock_socket);
	fd_close(&repair->watched);
}
