#include "control/server.h"

#include <stdlib.h>
#include <string.h>

#include "config/words.h"
#include "control/describe.h"
#include "control/help.h"
#include "control/local.h"
#include "control/session.h"
#include "control/socket_path.h"
#include "os/fd.h"

constexpr int CONTROL_CLIENTS_MAX = 256;
constexpr unsigned CONTROL_REQUEST_MAX = 1U << 20;
/* Batches of output that a follower is still sent when the supervisor ends. */
constexpr int LAST_BATCHES_MAX = 16;

static struct session *session_of(struct peer *peer) {
	return CONTAINER_OF(peer, struct session, peer);
}

static void send_line(int fd, const char *line) {
	send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void answer_help(struct session *session) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	struct error error;
	if (help_answer(&session->invocation, &text, &error) < 0) {
		session_fail(session, RESULT_USAGE, "%s", error.text);
		return;
	}
	session_print(session, CHANNEL_OUT, &text);
	session_ok(session);
}

static void begin_reexec(struct session *session) {
	struct control *control = session->control;
	struct error error;
	if (control->reexec != nullptr) {
		session_fail(session, RESULT_FAILED, "a reexec is already under way");
		return;
	}
	if (control->spec.ops->reexec(control->spec.data, &error) < 0) {
		session_fail(session, RESULT_FAILED, "%s", error.text);
		return;
	}
	history_note_request(session);
	if (session_has(session, OPTION_NO_WAIT)) {
		session_ok(session);
	} else {
		control->reexec = session;
		peer_hold(&session->peer);
	}
}

static void dispatch(struct session *session) {
	const struct invocation *invocation = &session->invocation;
	switch (help_wanted(invocation) ? COMMAND_HELP : invocation->id) {
	case COMMAND_STATUS:
		status_answer(session);
		break;
	case COMMAND_START:
		operation_begin(session, VERB_START);
		break;
	case COMMAND_TERMINATE:
		operation_begin(session, VERB_TERMINATE);
		break;
	case COMMAND_KILL:
		operation_begin(session, VERB_KILL);
		break;
	case COMMAND_WAIT:
		operation_begin(session,
		                invocation->for_ready ? VERB_WAIT_READY : VERB_WAIT_STOPPED);
		break;
	case COMMAND_RESTART:
		operation_begin(session, VERB_RESTART);
		break;
	case COMMAND_UPGRADE:
		operation_begin(session, VERB_UPGRADE);
		break;
	case COMMAND_SHUTDOWN:
		operation_begin(session, VERB_SHUTDOWN);
		break;
	case COMMAND_RELOAD:
		reload_begin(session);
		break;
	case COMMAND_SIGNAL:
		signal_answer(session);
		break;
	case COMMAND_EXEC:
		exec_answer(session);
		break;
	case COMMAND_HISTORY:
		history_answer(session);
		break;
	case COMMAND_PROMOTE:
		operation_begin(session, VERB_PROMOTE);
		break;
	case COMMAND_ROLLBACK:
		operation_begin(session, VERB_ROLLBACK);
		break;
	case COMMAND_LOGS:
		logs_begin(session);
		break;
	case COMMAND_EVENTS:
		events_begin(session);
		break;
	case COMMAND_REEXEC:
		begin_reexec(session);
		break;
	case COMMAND_HELP:
		answer_help(session);
		break;
	case COMMAND_RUN:
	case COMMAND_CHECK:
	case COMMAND_IMPORT:
	case COMMAND_COUNT:
		session_fail(session, RESULT_USAGE,
		             "that command is the lastcall program's, and not the socket's");
		break;
	}
}

static void carry_out(struct session *session, char *line, size_t length) {
	length -= length > 0 && line[length - 1] == '\r';
	line[length] = '\0';
	if (strlen(line) != length) {
		session_fail(session, RESULT_USAGE, "a request is text, and this has a NUL byte");
		return;
	}
	struct error error;
	int status = words_split(line, &session->words, &error);
	if (status == 0) {
		char **words =
			session->words.count > 0 ? session->words.items : (char *[]){nullptr};
		status = invocation_parse(&session->invocation, words, OPTIONS_OF_SOCKET, &error);
	}
	if (status < 0) {
		session_fail(session, status == -ENOMEM ? RESULT_FAILED : RESULT_USAGE, "%s",
		             error.text);
	} else {
		dispatch(session);
	}
}

static void on_received(struct peer *peer, size_t fresh) {
	struct session *session = session_of(peer);
	struct buf *in = &peer->in;
	session->control = CONTAINER_OF(peer->pool, struct control, pool);
	const char *end = fresh > 0 ? memchr(in->data + in->length - fresh, '\n', fresh) : nullptr;
	size_t length = end != nullptr ? (size_t)(end - in->data) : in->length;
	if (length > CONTROL_REQUEST_MAX) {
		peer->linger = true;
		session_fail(session, RESULT_USAGE,
		             "the request is too long; the limit is %u bytes", CONTROL_REQUEST_MAX);
	} else if (end != nullptr) {
		carry_out(session, in->data, length);
	} else if (peer->ended && length > 0) {
		session_fail(session, RESULT_USAGE,
		             "the request ended before its newline, and was not carried out");
	}
}

static bool on_admit(struct pool *pool, int fd) {
	bool allowed = local_peer_allowed(fd, CONTAINER_OF(pool, struct control, pool)->spec.group);
	if (!allowed) {
		send_line(fd, "error 5 access denied: only the supervisor's user and its "
		              "socket_group may use it\n");
	}
	return allowed;
}

static void on_drained(struct peer *peer) {
	if (session_of(peer)->reader != nullptr) {
		logs_continue(session_of(peer));
	}
}

static void dismiss(struct session *session, const char *why) {
	if (session->answered) {
		return;
	}
	bool working = session->peer.stage == PEER_BUSY && commands[session->invocation.id].done;
	session_fail(session, RESULT_NO_SUPERVISOR, "%s%s", why,
	             working ? "; the operation goes on" : "");
}

static void on_evicted(struct peer *peer) {
	dismiss(session_of(peer), "dropped to make room for another client");
}

static void on_closed(struct peer *peer) {
	struct session *session = session_of(peer);
	session_detach(session);
	invocation_finish(&session->invocation);
	strv_finish(&session->words);
}

static const struct pool_kind sessions = {
	.peer_size = sizeof(struct session),
	.peer_max = CONTROL_CLIENTS_MAX,
	.no_memory = "error 1 the supervisor is out of memory\n",
	.received = on_received,
	.admit = on_admit,
	.drained = on_drained,
	.evicted = on_evicted,
	.closed = on_closed,
};

static int open_socket(const char *path, gid_t group, struct error *error) {
	int listener = local_listen(path, group, error);
	if (listener >= 0 && group != (gid_t)-1) {
		socket_path_share(path);
	}
	return listener;
}

int control_create(struct control **control, const struct control_spec *spec, struct error *error) {
	struct control *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	int listener = open_socket(spec->path, spec->group, error);
	if (listener < 0) {
		free(made);
		return listener;
	}
	made->spec = *spec;
	list_init(&made->subscribers);
	pool_init(&made->pool, &sessions, spec->loop, listener);
	*control = made;
	return 0;
}

int control_rebind(struct control *control, const char *path, struct error *error) {
	control->spec.path = path;
	int listener = open_socket(path, control->spec.group, error);
	if (listener < 0) {
		return listener;
	}
	ev_io *io = &control->pool.listener;
	ev_io_stop(control->spec.loop, io);
	close(io->fd);
	ev_io_set(io, listener, EV_READ);
	ev_io_start(control->spec.loop, io);
	return 0;
}

static void say_farewell(struct session *session) {
	for (int i = 0; i < LAST_BATCHES_MAX && session->reader != nullptr; i++) {
		if (!logs_continue(session)) {
			break;
		}
	}
	if (session->answered) {
		return;
	}
	if (session->reader != nullptr || list_linked(&session->subscription)) {
		session_ok(session);
	} else {
		session_fail(session, RESULT_NO_SUPERVISOR, "the supervisor has shut down");
	}
}

void control_destroy(struct control *control) {
	if (control == nullptr) {
		return;
	}
	socket_path_remove(control->spec.path);
	list_for_each_safe (link, &control->pool.busy) {
		say_farewell(session_of(CONTAINER_OF(link, struct peer, link)));
	}
	pool_finish(&control->pool);
	free(control);
}

void control_reexec_failed(struct control *control, const char *why) {
	if (control->reexec != nullptr) {
		session_fail(control->reexec, RESULT_FAILED, "%s", why);
	}
}

int control_hand_over(struct control *control) {
	struct list *const lists[] = {&control->pool.busy, &control->pool.idle};
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		list_for_each_safe (link, lists[i]) {
			struct session *session = session_of(CONTAINER_OF(link, struct peer, link));
			if (session != control->reexec) {
				dismiss(session, "the supervisor is being replaced by reexec");
				peer_close(&session->peer);
			}
		}
	}
	return control->reexec != nullptr ? control->reexec->peer.reader.fd : -1;
}

void control_reexec_done(int fd, const char *fault) {
	[[gnu::cleanup(buf_finish)]] struct buf line = {};
	buf_add_text(&line, fault != nullptr ? "error 1 " : "ok");
	describe_text(&line, fault != nullptr ? fault : "");
	buf_add_char(&line, '\n');
	send_line(fd, buf_text(&line));
	/* The last binary's keeper may have a copy. */
	shutdown(fd, SHUT_RDWR);
	close(fd);
}
