#include "log/follow.h"

#include <stdlib.h>
#include <string.h>

/* What may wait for followers, shared out evenly among them. */
constexpr size_t FOLLOW_BYTES = (size_t)32 * 1024 * 1024;

static int compare_key(const struct source *source, const char *name, int instance) {
	int order = strcmp(source->service->name, name);
	return order != 0 ? order : (source->instance > instance) - (source->instance < instance);
}

static int compare_sources(const void *a, const void *b) {
	const struct source *second = b;
	return compare_key(a, second->service->name, second->instance);
}

void sources_sort(struct source *sources, size_t count) {
	qsort(sources, count, sizeof(*sources), compare_sources);
}

static const struct source *find(const struct follower *follower, const struct batch *batch,
                                 int instance) {
	const struct source *sources = follower->sources;
	const char *name = batch->service->name;
	size_t at = 0;
	for (size_t end = follower->source_count; at < end;) {
		size_t middle = at + (end - at) / 2;
		if (compare_key(&sources[middle], name, instance) < 0) {
			at = middle + 1;
		} else {
			end = middle;
		}
	}
	for (; at < follower->source_count && compare_key(&sources[at], name, instance) == 0;
	     at++) {
		if (sources[at].begun && (sources[at].streams & 1U << batch->stream) != 0) {
			return &sources[at];
		}
	}
	return nullptr;
}

struct style follower_style(const struct follower *follower, const struct source *source) {
	return (struct style){
		.format = source->target->format,
		.label_width = follower->logger->label_width,
		.colour = source->colour,
		.labelled = follower->labelled,
	};
}

/* `start` is where an unfinished line is shown from, unless it continues. */
static void feed(struct follower *follower, const struct batch *batch, const struct line *line,
                 size_t start) {
	const struct source *source = find(follower, batch, -1);
	if (follower->too_slow ||
	    (source == nullptr &&
	     (source = find(follower, batch, (int)batch->instance)) == nullptr)) {
		return;
	}
	struct buf *text = &follower->text;
	struct style style = follower_style(follower, source);
	style.format = stream_target(batch->service, batch->stream)->format;
	bool continues = line_continues(line, &follower->open_line);
	bool unfinished = line != nullptr && !line->ended;
	if (follower->unended && !continues) {
		buf_add_char(text, '\n');
	}
	if (continues || unfinished) {
		follower->open_line = line_format(text, line, &style, &follower->open_line, start);
	} else {
		follower->open_line = (struct open_line){0};
		format_lines(text, batch, &style, SIZE_MAX);
	}
	follower->unended = unfinished && !follower->whole_lines;
	if (unfinished && follower->whole_lines) {
		follower->open_line = (struct open_line){0};
		buf_add_char(text, '\n');
	}
	struct logger *logger = follower->logger;
	if (text->failed || text->length * logger->follower_count > FOLLOW_BYTES) {
		follower->too_slow = true;
		buf_finish(text);
	}
	if (follower->waiting) {
		follower->waiting = false;
		ev_feed_event(logger->loop, &follower->alarm, EV_TIMER);
		logger_wake(logger);
	}
}

void followers_feed(struct logger *logger, const struct batch *batch, const struct line *line) {
	list_for_each (link, &logger->followers) {
		feed(CONTAINER_OF(link, struct follower, link), batch, line, 0);
	}
}

void followers_feed_unfinished(const struct line *line) {
	struct batch batch = capture_batch(line->capture);
	list_for_each (link, &capture_logger(line->capture)->followers) {
		feed(CONTAINER_OF(link, struct follower, link), &batch, line,
		     line_repeat_start(line));
	}
}

void follower_add_unfinished(struct follower *follower) {
	const struct pipe_table *pipes = &follower->logger->pipes;
	for (size_t index = FIRST_ROW; index < pipes->capture_count; index++) {
		const struct capture *capture = pipes->captures[index];
		const struct line *line = capture != nullptr ? capture->line : nullptr;
		if (line != nullptr && line->shown > 0 && !line->ended) {
			struct batch batch = capture_batch(capture);
			feed(follower, &batch, line, 0);
		}
	}
}

static void on_alarm(struct ev_loop *loop, struct ev_timer *watcher, int events) {
	struct follower *follower = CONTAINER_OF(watcher, struct follower, alarm);
	follower->wake(follower->data);
}

void follower_start(struct follower *follower) {
	ev_init(&follower->alarm, on_alarm);
	list_append(&follower->logger->followers, &follower->link);
	follower->logger->follower_count++;
}

void follower_finish(struct follower *follower) {
	ev_clear_pending(follower->logger->loop, &follower->alarm);
	follower->logger->follower_count -= list_linked(&follower->link);
	list_remove(&follower->link);
	buf_finish(&follower->text);
}
