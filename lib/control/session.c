#include "control/session.h"

#include <errno.h>
#include <string.h>

#include "control/describe.h"
#include "log/reader.h"

void session_print(struct session *session, enum channel channel, const struct buf *lines) {
	struct buf *out = &session->peer.out;
	bool tagged = session_has(session, OPTION_TAGGED);
	out->failed |= lines->failed;
	/* Tags rarely outgrow this, so a long reply is allocated once. */
	buf_reserve(out, lines->length + lines->length / 16);
	for (size_t at = 0; at < lines->length;) {
		const char *line = lines->data + at;
		const char *end = memchr(line, '\n', lines->length - at);
		size_t length = end != nullptr ? (size_t)(end - line) : lines->length - at;
		char *room = buf_reserve(out, length + 2);
		if (room == nullptr) {
			break;
		}
		room[0] = (char)channel;
		*(char *)mempcpy(room + tagged, line, length) = '\n';
		buf_commit(out, tagged + length + 1);
		at += length + 1;
	}
	peer_send(&session->peer);
}

void session_detach(struct session *session) {
	struct control *control = session->control;
	if (control == nullptr) {
		return;
	}
	if (session->request.answered != nullptr) {
		core_forget(&session->request);
	}
	ev_timer_stop(control->spec.loop, &session->timeout);
	ev_timer_stop(control->spec.loop, &session->progress);
	list_remove(&session->subscription);
	if (session->reader != nullptr) {
		log_reader_destroy(session->reader);
		session->reader = nullptr;
	}
	if (control->reexec == session) {
		control->reexec = nullptr;
	}
}

static void end(struct session *session) {
	session->answered = true;
	session_detach(session);
	/* After a shutdown, the end of the connection tells the client that we have gone. */
	if (session->request.verb == VERB_SHUTDOWN && session->peer.stage == PEER_BUSY) {
		peer_send(&session->peer);
	} else {
		peer_finish(&session->peer);
	}
}

void session_ok(struct session *session) {
	buf_add_text(&session->peer.out, "ok\n");
	end(session);
}

void session_fail(struct session *session, enum result result, const char *format, ...) {
	[[gnu::cleanup(buf_finish)]] struct buf message = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);

	struct buf *out = &session->peer.out;
	out->failed |= message.failed;
	buf_reserve(out, message.length + sizeof("error 124 \n"));
	buf_add_text(out, "error ");
	buf_add_number(out, result);
	buf_add_char(out, ' ');
	describe_text(out, buf_text(&message));
	buf_add_char(out, '\n');
	end(session);
}

bool session_select(struct session *session, struct selection *selection) {
	struct error error;
	int status =
		selection_init(selection, session->control->spec.core, session->invocation.operands,
	                       session->invocation.operand_count, &error);
	if (status < 0) {
		session_fail(session, status == -ENOENT ? RESULT_NO_SERVICE : RESULT_FAILED, "%s",
		             error.text);
	}
	return status == 0;
}
