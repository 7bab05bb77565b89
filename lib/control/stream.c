/* The replies that go on: `events`, which never waits for its client, and `logs`, which does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/describe.h"
#include "control/session.h"
#include "log/colours.h"
#include "log/format.h"
#include "log/reader.h"
#include "os/clock.h"

/* One loop turn can change every instance, and even the quickest subscriber reads only after it. */
constexpr unsigned BACKLOG_BASE = 256U << 10;
constexpr unsigned BACKLOG_PER_INSTANCE = 1024U;

static int compare_names(const void *a, const void *b) {
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void events_begin(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (!session_select(session, &selection)) {
		return;
	}
	/* It goes by names, since a reload may remove a service and bring it back. */
	qsort(session->invocation.operands, session->invocation.operand_count, sizeof(char *),
	      compare_names);
	list_append(&session->control->subscribers, &session->subscription);
	peer_hold(&session->peer);
}

static bool subscribes_to(const struct session *session, const char *name) {
	return bsearch(&name, session->invocation.operands, session->invocation.operand_count,
	               sizeof(char *), compare_names) != nullptr;
}

static bool wants(const struct session *session, const struct slot *slot) {
	const char *name = slot->service->config->name;
	if (session->invocation.operand_count == 0 || subscribes_to(session, name)) {
		return true;
	}
	struct label label;
	snprintf(label.text, sizeof(label.text), "%s:%u", name, slot->record->index);
	return subscribes_to(session, label.text);
}

static bool fallen_behind(struct session *session) {
	size_t unsent = peer_unsent(&session->peer);
	if (unsent > BACKLOG_BASE && unsent > session->backlog_max) {
		const struct core *core = session->control->spec.core;
		session->backlog_max = BACKLOG_BASE;
		for (size_t i = 0; i < core->service_count; i++) {
			session->backlog_max +=
				(size_t)core->services[i]->slot_count * BACKLOG_PER_INSTANCE;
		}
		return unsent > session->backlog_max;
	}
	return false;
}

static void add_event_json(struct buf *line, const struct event *event) {
	buf_add_text(line, "{\"time\": \"");
	buf_add_time(line, clock_wall_ms());
	buf_add_text(line, "\", ");
	describe_identity(line, event->slot, event->instance, event->state);
	if (event->deploy) {
		buf_add_text(line, ", \"kind\": \"deploy\"");
	}
	if (event->role != nullptr) {
		buf_printf(line, ", \"role\": \"%s\"", event->role);
	}
	if (event->failure != FAILURE_NONE) {
		buf_printf(line, ", \"failure\": \"%s\"", failure_name(event->failure));
	}
	buf_add_text(line, ", \"reason\": ");
	buf_add_json(line, event->reason, strlen(event->reason));
	buf_add_char(line, '}');
}

static void add_event_text(struct buf *line, const struct event *event, bool color) {
	buf_add_time(line, clock_wall_ms());
	buf_printf(line, " %s ", slot_label(event->slot).text);
	if (event->deploy) {
		buf_add_text(line, "deploy");
	} else {
		describe_state(line, event->state, color);
	}
	if (event->instance != nullptr && event->instance->pid > 0) {
		buf_printf(line, " (pid %d)", event->instance->pid);
	}
	buf_add_text(line, ": ");
	if (event->role != nullptr) {
		buf_printf(line, "the %s instance: ", event->role);
	}
	describe_text(line, event->reason);
}

static void send_event(struct session *session, const struct event *event) {
	[[gnu::cleanup(buf_finish)]] struct buf line = {0};
	if (session_has(session, OPTION_JSON)) {
		add_event_json(&line, event);
	} else {
		add_event_text(&line, event, session_has(session, OPTION_COLOR));
	}
	session_print(session, CHANNEL_OUT, &line);
}

void control_publish(struct control *control, const struct event *event) {
	list_for_each_safe (link, &control->subscribers) {
		struct session *session = CONTAINER_OF(link, struct session, subscription);
		if (!wants(session, event->slot)) {
			continue;
		}
		if (fallen_behind(session)) {
			session_fail(session, RESULT_FAILED,
			             "dropped for reading too slowly; later events were not sent");
		} else {
			send_event(session, event);
		}
	}
}

bool logs_continue(struct session *session) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	enum log_read next = log_reader_read(session->reader, &text);
	if (text.length > 0 || text.failed) {
		/* What is sent leads back here, so each batch waits for a loop turn of its own. */
		peer_send_later(&session->peer);
		struct buf lines = text;
		lines.length = whole_lines(buf_text(&text), text.length);
		session_print(session, CHANNEL_OUT, &lines);
		session_print(session, CHANNEL_UNENDED,
		              &(struct buf){.data = text.data + lines.length,
		                            .length = text.length - lines.length});
	}
	switch (next) {
	case LOG_READ_MORE:
		peer_send_later(&session->peer);
		return true;
	case LOG_READ_WAIT:
		break;
	case LOG_READ_END:
		session_ok(session);
		break;
	case LOG_READ_TOO_SLOW:
		session_fail(session, RESULT_FAILED,
		             "dropped for reading too slowly; later output was not sent");
		break;
	}
	return false;
}

static void on_output(void *data) {
	struct session *session = data;
	peer_send_later(&session->peer);
}

static void warn_of_untimed(struct session *session, const struct log_query *query) {
	for (size_t i = 0; i < query->selection_count; i++) {
		const struct service_config *service = query->selections[i].service;
		for (enum stream stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++) {
			const struct log_target *target = stream_target(service, stream);
			if (target->kind == LOG_KIND_FILE && !format_has_time(target->format)) {
				[[gnu::cleanup(buf_finish)]] struct buf text = {0};
				buf_printf(&text,
				           "lastcall: the lines of %s have no times, so --since "
				           "goes by when each file was last written",
				           service->name);
				session_print(session, CHANNEL_ERROR, &text);
				return;
			}
		}
	}
}

void logs_begin(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (!session_select(session, &selection)) {
		return;
	}
	struct log_selection *sources = calloc(selection.count + 1, sizeof(*sources));
	if (sources == nullptr) {
		session_fail(session, RESULT_FAILED, "the supervisor is out of memory");
		return;
	}
	for (size_t i = 0; i < selection.count; i++) {
		const struct target *target = &selection.targets[i];
		struct service_config *service = target->service->config;
		ptrdiff_t index = config_find(session->control->spec.core->config, service->name);
		sources[i] = (struct log_selection){
			service, target->instance,
			session_has(session, OPTION_COLOR) ? colour_at(index) : 0};
	}
	bool since = session_has(session, OPTION_SINCE);
	struct log_query query = {
		.selections = sources,
		.selection_count = selection.count,
		.lines = since && !session_has(session, OPTION_LINES) ? SIZE_MAX
	                                                              : session->invocation.lines,
		.since_ms = session->invocation.since_ms,
		.whole_lines = !session_has(session, OPTION_TAGGED),
		.follow = session_has(session, OPTION_FOLLOW),
		.wake = on_output,
		.data = session,
	};
	if (since) {
		warn_of_untimed(session, &query);
	}
	struct error error;
	int status =
		log_reader_create(&session->reader, session->control->spec.logger, &query, &error);
	free(sources);
	if (status < 0) {
		session->reader = nullptr;
		session_fail(session, RESULT_FAILED, "%s", error.text);
		return;
	}
	peer_hold(&session->peer);
	logs_continue(session);
}
