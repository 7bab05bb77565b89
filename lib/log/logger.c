/* The logger's share of each loop turn, and the supervisor's own lines. */
#include <stdlib.h>
#include <unistd.h>

#include "log/capture.h"
#include "log/console.h"
#include "log/file.h"
#include "log/flow.h"
#include "log/journal.h"
#include "log/log.h"
#include "log/partial.h"
#include "os/clock.h"
#include "os/tty.h"

/* A burst of our own lines is sent in parts this large. */
constexpr size_t NOTES_BATCH_BYTES = (size_t)8 * 1024;
/* Enough batches to empty a grown pipe, so that one that is refilled cannot hold up an exit. */
constexpr int FLUSH_STEPS_MAX = 1024;

static void send_notes(struct logger *logger) {
	if (logger->notes.text.length == 0 && logger->notes.dropped == 0) {
		return;
	}
	struct sink *sink = console_sink(logger, STDERR_FILENO);
	if (sink == nullptr || sink_stalled(sink)) {
		return;
	}
	struct buf text = notes_take(&logger->notes);
	if (text.length > 0 && sink_prepare(sink)) {
		sink_send(sink, &text);
	}
	buf_finish(&text);
}

static void note_added(struct logger *logger) {
	logger_wake(logger);
	if (logger->notes.text.length >= NOTES_BATCH_BYTES) {
		send_notes(logger);
	}
}

void logger_say(struct logger *logger, const struct note *note, const char *format, ...) {
	va_list args;
	va_start(args, format);
	notes_vadd(&logger->notes, note, format, args);
	va_end(args);
	note_added(logger);
}

void logger_note(struct logger *logger, const char *format, ...) {
	va_list args;
	va_start(args, format);
	notes_vadd(&logger->notes, &(struct note){.priority = LOG_INFO}, format, args);
	va_end(args);
	note_added(logger);
}

struct history *logger_history(struct logger *logger) {
	return &logger->history;
}

static void on_turn(struct ev_loop *loop, struct ev_prepare *watcher, int events) {
	struct logger *logger = CONTAINER_OF(watcher, struct logger, turn);
	send_notes(logger);
	usec_t end = clock_now() + TURN_US;
	for (bool time_left = true; time_left && !list_empty(&logger->ready);) {
		flow_step(CONTAINER_OF(logger->ready.next, struct capture, link));
		time_left = clock_now() < end;
	}
	send_notes(logger);
	logger->spent_us = 0;
	if (list_empty(&logger->ready)) {
		ev_prepare_stop(loop, &logger->turn);
		ev_idle_stop(loop, &logger->awake);
	}
}

static void on_awake(struct ev_loop *loop, struct ev_idle *watcher, int events) {
}

int logger_create(struct logger **logger, struct ev_loop *loop, int state_folder,
                  struct error *error) {
	struct logger *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->loop = loop;
	ev_prepare_init(&made->turn, on_turn);
	/* After other prepare watchers, whose lines then go out in the same turn. */
	ev_set_priority(&made->turn, EV_MINPRI);
	ev_idle_init(&made->awake, on_awake);
	flow_init(made);
	partial_init(made);
	list_init(&made->bare);
	list_init(&made->followers);
	recent_init(&made->recent);
	history_init(&made->history, loop, state_folder);
	made->notes.journal = is_journal(STDERR_FILENO);
	int result = pipes_init(&made->pipes, state_folder, error);
	if (result < 0) {
		logger_destroy(made);
		return result;
	}
	*logger = made;
	return 0;
}

void logger_destroy(struct logger *logger) {
	if (logger == nullptr) {
		return;
	}
	ev_prepare_stop(logger->loop, &logger->turn);
	ev_idle_stop(logger->loop, &logger->awake);
	ev_timer_stop(logger->loop, &logger->filling.timer);
	ev_timer_stop(logger->loop, &logger->starved.timer);
	ev_timer_stop(logger->loop, &logger->show);
	captures_abandon(logger);
	files_visit(logger, sink_destroy);
	free(logger->sinks);
	if (logger->consoles[1] != nullptr && logger->consoles[1] != logger->consoles[0]) {
		sink_destroy(logger->consoles[1]);
	}
	if (logger->consoles[0] != nullptr) {
		sink_destroy(logger->consoles[0]);
	}
	recent_finish(&logger->recent);
	peek_finish(&logger->peek);
	pipes_finish(&logger->pipes);
	buf_finish(&logger->formatted);
	buf_finish(&logger->notes.text);
	history_finish(&logger->history);
	colours_finish(&logger->colours);
	free(logger);
}

bool logger_busy(const struct logger *logger) {
	return logger->stalled_count > 0 || logger->closed_count > 0 ||
	       logger->notes.text.length > 0;
}

uint64_t logger_sent_bytes(const struct logger *logger) {
	return logger->sent_bytes;
}

static void push(struct sink *sink) {
	while (sink != nullptr && sink_continue(sink)) {
	}
}

static void flush_notes(struct logger *logger) {
	push(logger->consoles[1]);
	send_notes(logger);
	push(logger->consoles[1]);
}

/* An open capture gets one batch: the rest is safe in its pipe, for the next supervisor. */
static void flush_row(struct logger *logger, size_t index) {
	struct capture **capture = &logger->pipes.captures[index];
	for (unsigned steps = 0; *capture != nullptr && steps < FLUSH_STEPS_MAX; steps++) {
		push(logger->consoles[0]);
		push((*capture)->sink);
		if (sink_stalled((*capture)->sink) || (*capture)->sending ||
		    (steps > 0 && capture_row(*capture)->state == ROW_OPEN)) {
			return;
		}
		flow_step(*capture);
	}
}

void logger_flush(struct logger *logger) {
	for (size_t index = FIRST_ROW; index < logger->pipes.capture_count; index++) {
		flush_row(logger, index);
	}
	flush_notes(logger);
	history_save(&logger->history);
}

void logger_save_again(struct logger *logger) {
	for (size_t index = FIRST_ROW; index < logger->pipes.capture_count; index++) {
		if (logger->pipes.captures[index] != nullptr) {
			line_save_again(logger->pipes.captures[index]);
		}
	}
	history_save(&logger->history);
}

static void mark_stale(struct sink *sink) {
	sink->stale = true;
}

void logger_reopen(struct logger *logger) {
	files_visit(logger, mark_stale);
	for (size_t index = FIRST_ROW; index < logger->pipes.capture_count; index++) {
		struct capture *capture = logger->pipes.captures[index];
		if (capture != nullptr && capture->sink->stale && !sink_stalled(capture->sink)) {
			sink_prepare(capture->sink);
		}
	}
}

void logger_configure(struct logger *logger, const struct config *config) {
	logger->notes.format = config->log_format;
	recent_prune(&logger->recent, config);
	bool captured = false;
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service_config *service = config->services[i];
		size_t width = label_width(service);
		logger->label_width = width > logger->label_width ? width : logger->label_width;
		captured |= service->log.kind != LOG_KIND_INHERIT ||
		            service->log_stderr.kind != LOG_KIND_WITH_STDOUT;
	}
	if (captured && tty_takes_colour(STDOUT_FILENO)) {
		colours_assign(&logger->colours, config);
	}
}
