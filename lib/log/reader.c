/*
 * A reader shows the past of one source after another, from its file or from memory. A source
 * is followed from the very moment its past is fixed, so no line is missed or shown twice; what
 * follows is handed over as it is logged, so rotations and restarts do not matter.
 */
#include "log/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "log/backlog.h"
#include "log/types.h"
#include "os/clock.h"

constexpr size_t READ_BYTES = (size_t)256 * 1024;
/* What may wait for followers, shared out evenly among them. */
constexpr size_t FOLLOW_BYTES = (size_t)32 * 1024 * 1024;

/* What one selection logs to one place. */
struct source {
	struct service_config *service;
	const struct log_target *target;
	uint64_t name_hash;
	uint64_t file_hash; /* of a file whose lines do not say whose they are; else 0 */
	int instance;
	unsigned streams;
	bool begun;
};

struct log_reader {
	struct logger *logger;
	struct list link; /* among followers */
	struct log_query query;
	struct ev_timer alarm; /* never started: it carries the event that calls `wake` */
	bool waiting, too_slow;

	struct backlog *backlog;
	struct buf label;
	struct buf ready; /* being handed out, from `ready_start` on */
	size_t ready_start;
	struct buf followed;

	size_t current, source_count;
	struct source sources[];
};

static void on_alarm(struct ev_loop *loop, struct ev_timer *watcher, int events) {
	struct log_reader *reader = CONTAINER_OF(watcher, struct log_reader, alarm);
	reader->query.wake(reader->query.data);
}

static void add_source(struct log_reader *reader, const struct log_selection *selection,
                       enum stream stream, unsigned streams) {
	const struct log_target *target = stream_target(selection->service, stream);
	if (!target_captured(target)) {
		return;
	}
	bool nameless = target->kind == LOG_KIND_FILE && !format_names_service(target->format);
	reader->sources[reader->source_count++] = (struct source){
		.service = service_config_ref(selection->service),
		.target = target,
		.name_hash = hash_text(selection->service->name),
		.file_hash = nameless ? hash_text(target->path) : 0,
		.instance = selection->instance,
		.streams = streams,
		.begun = reader->query.lines == 0,
	};
}

int log_reader_create(struct log_reader **reader, struct logger *logger,
                      const struct log_query *query, struct error *error) {
	struct log_reader *made =
		calloc(1, sizeof(*made) + 2 * query->selection_count * sizeof(struct source));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->logger = logger;
	made->query = *query;
	made->query.selections = nullptr;
	ev_init(&made->alarm, on_alarm);
	for (size_t i = 0; i < query->selection_count; i++) {
		const struct log_selection *selection = &query->selections[i];
		unsigned out = 1U << STREAM_STDOUT;
		unsigned err = 1U << STREAM_STDERR;
		bool alike = streams_alike(selection->service);
		add_source(made, selection, STREAM_STDOUT, alike ? out | err : out);
		if (!alike) {
			add_source(made, selection, STREAM_STDERR, err);
		}
	}
	if (made->source_count == 0 && query->selection_count > 0) {
		free(made);
		const struct service_config *service = query->selections[0].service;
		return error_set(error, ENODATA,
		                 "%s has log = %s, so its output is not kept; set log to console "
		                 "or a file",
		                 service->name,
		                 service->log.kind == LOG_KIND_NONE ? "none" : "inherit");
	}
	if (query->follow) {
		list_append(&logger->followers, &made->link);
		logger->follower_count++;
	}
	*reader = made;
	return 0;
}

void log_reader_destroy(struct log_reader *reader) {
	if (reader == nullptr) {
		return;
	}
	ev_clear_pending(reader->logger->loop, &reader->alarm);
	reader->logger->follower_count -= list_linked(&reader->link);
	list_remove(&reader->link);
	backlog_close(reader->backlog);
	for (size_t i = 0; i < reader->source_count; i++) {
		service_config_unref(reader->sources[i].service);
	}
	buf_finish(&reader->label);
	buf_finish(&reader->ready);
	buf_finish(&reader->followed);
	free(reader);
}

/* Lines look as they do in their log, with a label added if they must be told apart. */
static struct style style_for(const struct log_reader *reader, const struct log_target *target) {
	return (struct style){
		.format = target->format,
		.label_width = reader->logger->label_width,
		.labelled = reader->query.selection_count > 1,
	};
}

static bool follows(const struct log_reader *reader, const struct batch *batch) {
	uint64_t name_hash = hash_text(batch->service->name);
	for (size_t i = 0; i < reader->source_count; i++) {
		const struct source *source = &reader->sources[i];
		if (source->name_hash == name_hash && source->begun &&
		    (source->streams & 1U << batch->stream) != 0 &&
		    (source->instance < 0 || (unsigned)source->instance == batch->instance)) {
			return true;
		}
	}
	return false;
}

void readers_feed(struct logger *logger, const struct batch *batch) {
	list_for_each (link, &logger->followers) {
		struct log_reader *reader = CONTAINER_OF(link, struct log_reader, link);
		if (reader->too_slow || !follows(reader, batch)) {
			continue;
		}
		struct style style =
			style_for(reader, stream_target(batch->service, batch->stream));
		format_lines(&reader->followed, batch, &style, SIZE_MAX);
		if (reader->followed.failed ||
		    reader->followed.length > FOLLOW_BYTES / logger->follower_count) {
			reader->too_slow = true;
			buf_finish(&reader->followed);
		}
		if (reader->waiting) {
			reader->waiting = false;
			ev_feed_event(logger->loop, &reader->alarm, EV_TIMER);
			logger_wake(logger);
		}
	}
}

/* A file that does not name its writers is shown once for all of them. Returns whether it has any.
 */
static bool begin_sharers(struct log_reader *reader, const struct source *source) {
	bool shared = false;
	for (size_t i = reader->current + 1; source->file_hash != 0 && i < reader->source_count;
	     i++) {
		if (reader->sources[i].file_hash == source->file_hash) {
			reader->sources[i].begun = shared = true;
		}
	}
	return shared;
}

static int begin_file(struct log_reader *reader, const struct source *source, struct error *error) {
	struct backlog_query query = {
		.path = source->target->path,
		.format = source->target->format,
		.name = source->service->name,
		.instance = source->instance,
		.lines = reader->query.lines,
	};
	struct style style = style_for(reader, source->target);
	buf_clear(&reader->label);
	int result = backlog_open(&reader->backlog, &query, error);
	if (result == 0 && source->file_hash != 0 && style.labelled) {
		bool shared = begin_sharers(reader, source);
		format_label(&reader->label, shared ? basename(query.path) : query.name, -1,
		             &style);
	}
	return result;
}

static int begin(struct log_reader *reader, struct source *source, struct error *error) {
	source->begun = true;
	int result =
		source->target->kind == LOG_KIND_FILE ? begin_file(reader, source, error) : -ENOENT;
	if (result != -ENOENT) {
		return result < 0 ? result : 1;
	}
	struct recent_query query = {
		.service = source->service,
		.instance = source->instance,
		.streams = source->streams,
		.lines = reader->query.lines,
		.style = style_for(reader, source->target),
	};
	recent_show(&reader->logger->recent, &query, &reader->ready);
	return 0;
}

/* Does one bounded piece of work on the past. */
static void advance(struct log_reader *reader) {
	struct source *source = &reader->sources[reader->current];
	struct error error;
	int result = 0;
	if (reader->backlog != nullptr) {
		result = backlog_read(reader->backlog, buf_text(&reader->label), &reader->ready,
		                      &error);
	} else if (!source->begun) {
		result = begin(reader, source, &error);
	}
	if (result < 0) {
		buf_printf(&reader->ready, "lastcall: log file %s: %s\n", source->target->path,
		           error.text);
	}
	if (result <= 0) {
		backlog_close(reader->backlog);
		reader->backlog = nullptr;
		reader->current++;
	}
}

static void refill(struct log_reader *reader) {
	reader->ready_start = 0;
	if (reader->current == reader->source_count) {
		buf_finish(&reader->ready);
		reader->ready = reader->followed;
		reader->followed = (struct buf){0};
		return;
	}
	buf_clear(&reader->ready);
	usec_t end = clock_now() + TURN_US;
	do {
		advance(reader);
	} while (reader->current < reader->source_count && reader->ready.length < READ_BYTES &&
	         clock_now() < end);
}

enum log_read log_reader_read(struct log_reader *reader, struct buf *text) {
	if (reader->ready_start == reader->ready.length) {
		refill(reader);
	}
	if (reader->too_slow || reader->ready.failed) {
		return LOG_READ_TOO_SLOW;
	}
	const char *bytes = buf_text(&reader->ready) + reader->ready_start;
	size_t size = reader->ready.length - reader->ready_start;
	const char *newline =
		size > READ_BYTES ? memchr(bytes + READ_BYTES, '\n', size - READ_BYTES) : nullptr;
	size = newline != nullptr ? (size_t)(newline - bytes) + 1 : size;
	buf_add(text, bytes, size);
	reader->ready_start += size;
	if (reader->ready_start < reader->ready.length || reader->current < reader->source_count ||
	    reader->followed.length > 0) {
		return LOG_READ_MORE;
	}
	reader->waiting = reader->query.follow;
	return reader->waiting ? LOG_READ_WAIT : LOG_READ_END;
}
