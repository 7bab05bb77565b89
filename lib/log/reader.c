/*
 * A reader merges the past of its sources, from their files or from memory, in order of time. A
 * source is followed from the very moment its past is fixed, so no line is missed or shown twice.
 */
#include "log/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "log/backlog.h"
#include "log/follow.h"
#include "os/clock.h"

constexpr size_t READ_BYTES = (size_t)256 * 1024;
/* With more files than this, none is kept open between reads: services need descriptors too. */
constexpr size_t OPEN_FILES_MAX = 16;

/* The past of one file, for all the sources that share it, or of one source in memory. */
struct past {
	const struct source *source; /* the first */
	struct backlog *backlog;     /* nullptr once all of it has been read */
	struct buf label;
	struct timed_lines lines;
};

struct log_reader {
	struct follower follower;
	size_t lines;
	int64_t since_ms;
	bool follow;

	struct source **by_file; /* those that share a file are together */
	size_t begun_count;      /* of `by_file` */
	size_t file_count;
	/* A heap. One that has no line yet comes first, then the one with the oldest. */
	struct past *pasts;
	size_t past_count;

	struct buf ready; /* being handed out, from `ready_start` on */
	size_t ready_start;
};

static void add_source(struct follower *follower, const struct log_selection *selection,
                       enum stream stream, unsigned streams) {
	const struct log_target *target = stream_target(selection->service, stream);
	if (target_captured(target)) {
		follower->sources[follower->source_count] = (struct source){
			.service = service_config_ref(selection->service),
			.target = target,
			.instance = selection->instance,
			.streams = streams,
			.colour = selection->colour,
			.order = follower->source_count,
		};
		follower->source_count++;
	}
}

/* 0 if both are one file, or neither is a file. */
static int compare_targets(const struct log_target *first, const struct log_target *second) {
	if (first->kind != LOG_KIND_FILE || second->kind != LOG_KIND_FILE) {
		return (int)first->kind - (int)second->kind;
	}
	int order = strcmp(first->path, second->path);
	return order != 0 ? order : (int)first->format - (int)second->format;
}

static int compare_by_file(const void *a, const void *b) {
	const struct source *first = *(struct source *const *)a;
	const struct source *second = *(struct source *const *)b;
	int order = compare_targets(first->target, second->target);
	return order != 0 ? order : first->order < second->order ? -1 : 1;
}

static void add_sources(struct log_reader *reader, const struct log_query *query) {
	struct follower *follower = &reader->follower;
	for (size_t i = 0; i < query->selection_count; i++) {
		const struct log_selection *selection = &query->selections[i];
		unsigned out = 1U << STREAM_STDOUT;
		unsigned err = 1U << STREAM_STDERR;
		bool alike = streams_alike(selection->service);
		add_source(follower, selection, STREAM_STDOUT, alike ? out | err : out);
		if (!alike) {
			add_source(follower, selection, STREAM_STDERR, err);
		}
	}
	sources_sort(follower->sources, follower->source_count);
	for (size_t i = 0; i < follower->source_count; i++) {
		reader->by_file[i] = &follower->sources[i];
		follower->sources[i].begun = query->lines == 0;
	}
	reader->begun_count = query->lines == 0 ? follower->source_count : 0;
	qsort(reader->by_file, follower->source_count, sizeof(void *), compare_by_file);
}

int log_reader_create(struct log_reader **reader, struct logger *logger,
                      const struct log_query *query, struct error *error) {
	struct log_reader *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	size_t most = 2 * query->selection_count + 1;
	*made = (struct log_reader){
		.follower =
			{
				.logger = logger,
				.sources = calloc(most, sizeof(struct source)),
				.labelled = query->selection_count > 1,
				.whole_lines = !query->follow || query->whole_lines,
				.wake = query->wake,
				.data = query->data,
			},
		.lines = query->lines,
		.since_ms = query->since_ms,
		.follow = query->follow,
		.by_file = calloc(most, sizeof(void *)),
		.pasts = calloc(most, sizeof(struct past)),
	};
	if (made->follower.sources == nullptr || made->by_file == nullptr ||
	    made->pasts == nullptr) {
		log_reader_destroy(made);
		return error_no_memory(error);
	}
	add_sources(made, query);
	if (made->follower.source_count == 0 && query->selection_count > 0) {
		log_reader_destroy(made);
		const struct service_config *service = query->selections[0].service;
		return error_set(error, ENODATA,
		                 "%s has log = %s, so its output is not kept; set log to console "
		                 "or a file",
		                 service->name,
		                 service->log.kind == LOG_KIND_NONE ? "none" : "inherit");
	}
	if (query->follow) {
		follower_start(&made->follower);
	}
	*reader = made;
	return 0;
}

static void past_finish(struct past *past) {
	backlog_close(past->backlog);
	buf_finish(&past->label);
	timed_finish(&past->lines);
}

void log_reader_destroy(struct log_reader *reader) {
	if (reader == nullptr) {
		return;
	}
	for (size_t i = 0; i < reader->past_count; i++) {
		past_finish(&reader->pasts[i]);
	}
	for (size_t i = 0; i < reader->follower.source_count; i++) {
		service_config_unref(reader->follower.sources[i].service);
	}
	follower_finish(&reader->follower);
	free(reader->follower.sources);
	free(reader->by_file);
	free(reader->pasts);
	buf_finish(&reader->ready);
	free(reader);
}

static bool comes_before(const struct past *first, const struct past *second) {
	const struct time_mark *a = timed_next(&first->lines);
	const struct time_mark *b = timed_next(&second->lines);
	if (a == nullptr || b == nullptr) {
		return b != nullptr;
	}
	return a->time_ms != b->time_ms     ? a->time_ms < b->time_ms
	       : a->sequence != b->sequence ? a->sequence < b->sequence
	                                    : first->source->order < second->source->order;
}

static void push(struct log_reader *reader, const struct past *past) {
	size_t at = reader->past_count++;
	for (; at > 0 && comes_before(past, &reader->pasts[(at - 1) / 2]); at = (at - 1) / 2) {
		reader->pasts[at] = reader->pasts[(at - 1) / 2];
	}
	reader->pasts[at] = *past;
	reader->ready.failed |= past->lines.text.failed;
}

static void sift_first(struct log_reader *reader) {
	struct past *pasts = reader->pasts;
	struct past first = pasts[0];
	size_t at = 0;
	for (size_t child = 1; child < reader->past_count; at = child, child = 2 * at + 1) {
		child += child + 1 < reader->past_count &&
		         comes_before(&pasts[child + 1], &pasts[child]);
		if (!comes_before(&pasts[child], &first)) {
			break;
		}
		pasts[at] = pasts[child];
	}
	pasts[at] = first;
}

static void complain(struct log_reader *reader, const struct source *source,
                     const struct error *error) {
	buf_printf(&reader->ready, "lastcall: log file %s: %s\n", source->target->path,
	           error->text);
}

static int begin_file(struct log_reader *reader, struct source *const *sources, size_t count,
                      struct error *error) {
	struct backlog_writer *writers = calloc(count, sizeof(*writers));
	if (writers == nullptr) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < count; i++) {
		writers[i] =
			(struct backlog_writer){sources[i]->service->name, sources[i]->instance};
	}
	const struct log_target *target = sources[0]->target;
	struct backlog_query query = {target->path, target->format, writers,
	                              count,        reader->lines,  reader->since_ms};
	struct past past = {.source = sources[0]};
	int result = backlog_open(&past.backlog, &query, error);
	free(writers);
	if (result < 0) {
		return result;
	}
	/* A file that does not name its writers is shown once for all of them. */
	struct style style = follower_style(&reader->follower, past.source);
	if (style.labelled && !format_names_service(target->format)) {
		const char *slash = strrchr(target->path, '/');
		const char *file_name = slash != nullptr ? slash + 1 : target->path;
		format_label(&past.label, count > 1 ? file_name : past.source->service->name, -1,
		             &style);
	}
	if (++reader->file_count > OPEN_FILES_MAX) {
		backlog_suspend(past.backlog);
	}
	push(reader, &past);
	return 0;
}

static void begin_in_memory(struct log_reader *reader, const struct source *source) {
	struct recent_query query = {
		.service = source->service,
		.instance = source->instance,
		.streams = source->streams,
		.lines = reader->lines,
		.since_ms = reader->since_ms,
		.style = follower_style(&reader->follower, source),
	};
	struct past past = {.source = source};
	recent_show(&reader->follower.logger->recent, &query, &past.lines);
	push(reader, &past);
}

/* Fixes the past of the next source, and of all that share its file. */
static void begin_next(struct log_reader *reader) {
	struct source **sources = &reader->by_file[reader->begun_count];
	bool file = sources[0]->target->kind == LOG_KIND_FILE;
	size_t count = 1;
	while (file && reader->begun_count + count < reader->follower.source_count &&
	       compare_targets(sources[0]->target, sources[count]->target) == 0) {
		count++;
	}
	struct error error;
	int result = file ? begin_file(reader, sources, count, &error) : -ENOENT;
	if (result < 0 && result != -ENOENT) {
		complain(reader, sources[0], &error);
	}
	for (size_t i = 0; i < count; i++) {
		sources[i]->begun = true;
		if (result == -ENOENT) {
			begin_in_memory(reader, sources[i]);
		}
	}
	reader->begun_count += count;
	if (reader->begun_count == reader->follower.source_count) {
		follower_add_unfinished(&reader->follower);
	}
}

static void read_more(struct log_reader *reader, struct past *past) {
	struct error error;
	int result = backlog_read(past->backlog, buf_text(&past->label), &past->lines, &error);
	reader->ready.failed |= past->lines.text.failed;
	if (result < 0) {
		complain(reader, past->source, &error);
	}
	if (result <= 0) {
		backlog_close(past->backlog);
		past->backlog = nullptr;
	} else if (reader->file_count > OPEN_FILES_MAX) {
		backlog_suspend(past->backlog);
	}
}

/* Does one bounded piece of work on the past. */
static void advance(struct log_reader *reader) {
	if (reader->begun_count < reader->follower.source_count) {
		begin_next(reader);
		return;
	}
	struct past *first = &reader->pasts[0];
	if (timed_next(&first->lines) != nullptr) {
		timed_take(&first->lines, &reader->ready);
	} else if (first->backlog != nullptr) {
		read_more(reader, first);
	} else {
		past_finish(first);
		*first = reader->pasts[--reader->past_count];
	}
	sift_first(reader);
}

static bool past_is_left(const struct log_reader *reader) {
	return reader->begun_count < reader->follower.source_count || reader->past_count > 0;
}

static void refill(struct log_reader *reader) {
	reader->ready_start = 0;
	if (!past_is_left(reader)) {
		buf_finish(&reader->ready);
		reader->ready = reader->follower.text;
		reader->follower.text = (struct buf){0};
		return;
	}
	buf_clear(&reader->ready);
	usec_t end = clock_now() + TURN_US;
	do {
		advance(reader);
	} while (past_is_left(reader) && reader->ready.length < READ_BYTES && clock_now() < end);
}

enum log_read log_reader_read(struct log_reader *reader, struct buf *text) {
	if (reader->ready_start == reader->ready.length) {
		refill(reader);
	}
	if (reader->follower.too_slow || reader->ready.failed) {
		return LOG_READ_TOO_SLOW;
	}
	const char *bytes = buf_text(&reader->ready) + reader->ready_start;
	size_t size = reader->ready.length - reader->ready_start;
	const char *newline =
		size > READ_BYTES ? memchr(bytes + READ_BYTES, '\n', size - READ_BYTES) : nullptr;
	size = newline != nullptr ? (size_t)(newline - bytes) + 1 : size;
	buf_add(text, bytes, size);
	reader->ready_start += size;
	if (reader->ready_start < reader->ready.length || past_is_left(reader) ||
	    reader->follower.text.length > 0) {
		return LOG_READ_MORE;
	}
	reader->follower.waiting = reader->follow;
	return reader->follow ? LOG_READ_WAIT : LOG_READ_END;
}
