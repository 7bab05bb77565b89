/* Requests that the core carries out, and whose answer comes later. */
#include <string.h>

#include "base/units.h"
#include "config/release.h"
#include "control/describe.h"
#include "control/session.h"
#include "os/machine.h"

constexpr double PROGRESS_SECONDS = 0.2;
constexpr size_t LINKS_SHOWN_MAX = 8;

/* Sends each line as a diagnostic. */
static void add_notes(struct session *session, const char *lines, size_t size) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strcspn(lines + at, "\n");
		buf_printf(&text, "lastcall: %.*s\n", (int)length, lines + at);
	}
	if (text.length > 0) {
		session_print(session, CHANNEL_ERROR, &text);
	}
}

/* After a rollback or a refused upgrade, the next `restart` would take what the link leads to. */
static void note_moved_links(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	[[gnu::cleanup(buf_finish)]] struct buf notes = {0};
	[[gnu::cleanup(buf_finish)]] struct buf note = {0};
	struct error error;
	if (selection_init(&selection, session->control->spec.core, session->invocation.operands,
	                   session->invocation.operand_count, &error) < 0) {
		return;
	}
	for (size_t i = 0, count = 0; i < selection.count && count < LINKS_SHOWN_MAX; i++) {
		const struct target *target = &selection.targets[i];
		const struct service_config *release =
			target->service->slots[target_first(target)]->config;
		if (release_link(release) == nullptr) {
			continue;
		}
		buf_clear(&note);
		buf_printf(&note, "%s still points to ", release_link(release));
		if (strstr(buf_text(&notes), buf_text(&note)) == nullptr &&
		    release_link_moved(release, &note)) {
			describe_text(&notes, buf_text(&note));
			buf_add_text(&notes, ", which the next start or restart would run\n");
			count++;
		}
	}
	add_notes(session, buf_text(&notes), notes.length);
}

static void on_answer(struct request *request, const struct answer *answer) {
	struct session *session = CONTAINER_OF(request, struct session, request);
	request->answered = nullptr;
	if (answer->output != nullptr) {
		[[gnu::cleanup(buf_finish)]] struct buf text = {0};
		buf_add_text(&text, answer->output);
		session_print(session, CHANNEL_ERROR, &text);
	}
	/* The last line of a failure ends the reply. */
	bool ok = answer->result == RESULT_OK;
	const char *message = answer->message != nullptr ? answer->message : "";
	const char *last = strrchr(message, '\n') != nullptr ? strrchr(message, '\n') + 1 : message;
	add_notes(session, message, ok ? strlen(message) : (size_t)(last - message));
	if (request->verb == (ok ? VERB_ROLLBACK : VERB_UPGRADE)) {
		note_moved_links(session);
	}
	if (ok) {
		session_ok(session);
	} else {
		session_fail(session, answer->result, "%s", last);
	}
}

static void on_progress(struct ev_loop *loop, ev_timer *timer, int events) {
	struct session *session = CONTAINER_OF(timer, struct session, progress);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	progress_describe(&text, session->control->spec.core, &session->request);
	if (peer_unsent(&session->peer) == 0 && !text.failed) {
		session_print(session, CHANNEL_PROGRESS, &text);
	}
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
	struct session *session = CONTAINER_OF(timer, struct session, timeout);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	progress_describe(&text, session->control->spec.core, &session->request);
	session_fail(session, RESULT_WRONG_STATE, "timed out after %s: %s",
	             format_duration(session->invocation.timeout_us).text, buf_text(&text));
}

static struct request *prepare_request(struct session *session, enum verb verb) {
	session->request = (struct request){
		.verb = verb,
		.grace_us = session->invocation.grace_us,
		.soak_us = session->invocation.soak_us,
		.share = (uint16_t)session->invocation.share,
		.all = session_has(session, OPTION_ALL),
		.answered = on_answer,
	};
	return &session->request;
}

static void await_answer(struct session *session) {
	history_note_request(session);
	if (session_has(session, OPTION_NO_WAIT)) {
		add_notes(session, buf_text(&session->request.notes),
		          session->request.notes.length);
		session_ok(session);
		return;
	}
	peer_hold(&session->peer);
	struct ev_loop *loop = session->control->spec.loop;
	ev_now_update(loop);
	usec_t timeout_us = session->invocation.timeout_us;
	if (timeout_us != USEC_UNSET) {
		ev_timer_init(&session->timeout, on_timeout, (double)timeout_us / USEC_PER_SEC, 0);
		ev_timer_start(loop, &session->timeout);
	}
	if (session_has(session, OPTION_PROGRESS)) {
		ev_timer_init(&session->progress, on_progress, PROGRESS_SECONDS, PROGRESS_SECONDS);
		ev_timer_start(loop, &session->progress);
	}
}

void operation_begin(struct session *session, enum verb verb) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (session->invocation.operand_count > 0 && !session_select(session, &selection)) {
		return;
	}
	struct error error;
	if (session_has(session, OPTION_REBOOT) && machine_request_reboot(&error) < 0) {
		session_fail(session, RESULT_WRONG_STATE, "%s", error.text);
		return;
	}
	if (core_request(session->control->spec.core, prepare_request(session, verb),
	                 selection.targets, selection.count, &error) < 0) {
		session_fail(session, RESULT_FAILED, "%s", error.text);
		return;
	}
	await_answer(session);
}

void reload_begin(struct session *session) {
	const struct control_spec *spec = &session->control->spec;
	struct request *request = session_has(session, OPTION_DRY_RUN)
	                                  ? nullptr
	                                  : prepare_request(session, VERB_RELOAD);
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	enum result result = spec->ops->reload(spec->data, request, &text);
	session_print(session, result == RESULT_OK ? CHANNEL_OUT : CHANNEL_ERROR, &text);
	if (result != RESULT_OK) {
		session_fail(session, result, "not reloaded; nothing has changed");
	} else if (request == nullptr) {
		session_ok(session);
	} else {
		await_answer(session);
	}
}

static bool signal_denied(const struct slot *slot) {
	return (slot->instances[0] != nullptr && slot->instances[0]->signal_denied) ||
	       (slot->instances[1] != nullptr && slot->instances[1]->signal_denied);
}

void signal_answer(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (!session_select(session, &selection)) {
		return;
	}
	const struct target *missed = nullptr;
	const struct slot *denied = nullptr;
	bool any = false;
	for (size_t i = 0; i < selection.count; i++) {
		const struct target *target = &selection.targets[i];
		bool reached = false;
		for (size_t at = target_first(target); at < target_end(target); at++) {
			struct slot *slot = target->service->slots[at];
			reached |= core_signal(slot, session->invocation.signal);
			denied = denied == nullptr && signal_denied(slot) ? slot : denied;
		}
		any |= reached;
		missed = missed == nullptr && !reached ? target : missed;
	}

	if (any) {
		history_note_request(session);
	}
	if (denied != nullptr) {
		session_fail(session, RESULT_FAILED,
		             "the supervisor is not permitted to signal %s, which takes CAP_KILL",
		             slot_label(denied).text);
	} else if (missed == nullptr || (any && session_has(session, OPTION_ALL))) {
		session_ok(session);
	} else if (session_has(session, OPTION_ALL)) {
		session_fail(session, RESULT_FAILED, "no service is running");
	} else {
		const struct service *service = missed->service;
		session_fail(session, RESULT_FAILED, "%s is not running%s",
		             missed->instance < 0
		                     ? service->config->name
		                     : slot_label(service->slots[missed->instance]).text,
		             any ? "; the others were signalled" : "");
	}
}
