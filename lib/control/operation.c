/* Requests that the core carries out, and whose answer comes later. */
#include <string.h>

#include "base/units.h"
#include "control/session.h"
#include "core/view.h"

constexpr double PROGRESS_SECONDS = 0.2;

static void show_last_output(struct session *session, struct instance *culprit) {
	const struct control_spec *spec = &session->control->spec;
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	buf_printf(&text, "Last output of %s:\n", slot_label(culprit->slot).text);
	size_t heading = text.length;
	spec->ops->tail(spec->data, culprit, &text);
	if (text.length > heading && !text.failed) {
		session_print(session, CHANNEL_ERROR, &text);
	}
}

static void on_answer(struct request *request, const struct answer *answer) {
	struct session *session = CONTAINER_OF(request, struct session, request);
	request->answered = nullptr;
	if (answer->result == RESULT_OK) {
		session_ok(session);
		return;
	}
	if (answer->culprit != nullptr) {
		show_last_output(session, answer->culprit);
	}
	session_fail(session, answer->result, "%s", answer->message);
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
		.all = session_has(session, OPTION_ALL),
		.answered = on_answer,
	};
	return &session->request;
}

static void await_answer(struct session *session) {
	history_note_request(session);
	if (session_has(session, OPTION_NO_WAIT)) {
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

void signal_answer(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (!session_select(session, &selection)) {
		return;
	}
	const struct target *missed = nullptr;
	bool any = false;
	for (size_t i = 0; i < selection.count; i++) {
		const struct target *target = &selection.targets[i];
		bool reached = false;
		for (size_t at = target_first(target); at < target_end(target); at++) {
			reached |=
				core_signal(target->service->slots[at], session->invocation.signal);
		}
		any |= reached;
		missed = missed == nullptr && !reached ? target : missed;
	}

	if (any) {
		history_note_request(session);
	}
	if (missed == nullptr || (any && session_has(session, OPTION_ALL))) {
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
