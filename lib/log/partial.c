#include "log/partial.h"

#include "log/file.h"
#include "log/follow.h"
#include "log/line.h"
#include "os/clock.h"
#include "os/loop.h"

/* Most unfinished lines are only split between two writes, and are never shown so. */
constexpr usec_t SHOW_AFTER_US = 500 * USEC_PER_MS;

static struct line *first_unshown(const struct logger *logger) {
	return CONTAINER_OF(logger->unshown.next, struct line, link);
}

void partial_schedule(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	struct line *line = capture->line;
	if (list_linked(&line->link) || line->shown == line->text.length ||
	    stream_target(capture->service, capture_row(capture)->stream)->format ==
	            LOG_FORMAT_JSON) {
		return;
	}
	line->due_us = clock_now() + SHOW_AFTER_US;
	list_append(&logger->unshown, &line->link);
	if (!ev_is_active(&logger->show)) {
		timer_set(logger->loop, &logger->show, SHOW_AFTER_US);
	}
}

static void show_on_console(struct sink *sink, const struct line *line) {
	struct buf *text = &sink->logger->formatted;
	struct batch batch = capture_batch(line->capture);
	struct style style = sink_style(sink, &batch);
	buf_clear(text);
	struct open_line open =
		line_format(text, line, &style, &sink->open_line, line_repeat_start(line));
	if (text->length > 0 && !text->failed && sink_prepare(sink)) {
		sink->unended &= !line_continues(line, &sink->open_line);
		sink_send(sink, text);
		sink->open_line = open;
	}
}

static void show(struct line *line) {
	struct sink *sink = line->capture->sink;
	/* The journal waits for the end itself, and would get an interrupted line twice. */
	bool console = sink->console > 0 && !sink->journal;
	if (console && sink_stalled(sink)) {
		partial_schedule(line->capture);
		return;
	}
	if (console) {
		show_on_console(sink, line);
	}
	followers_feed_unfinished(line);
	line->shown = line->text.length;
}

static void on_due(struct ev_loop *loop, struct ev_timer *timer, int events) {
	struct logger *logger = CONTAINER_OF(timer, struct logger, show);
	usec_t now = clock_now();
	while (!list_empty(&logger->unshown) && first_unshown(logger)->due_us <= now) {
		show(CONTAINER_OF(list_shift(&logger->unshown), struct line, link));
	}
	if (!list_empty(&logger->unshown)) {
		timer_set(loop, timer, first_unshown(logger)->due_us - now);
	}
}

void partial_init(struct logger *logger) {
	list_init(&logger->unshown);
	ev_init(&logger->show, on_due);
}
