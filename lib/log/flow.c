/*
 * The way of a batch: look into the pipe, format the whole lines, write them, and only then take
 * them out of the pipe. While a sink is slow the pipe fills, and the service waits.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "log/capture.h"
#include "log/sink.h"
#include "os/clock.h"
#include "os/loop.h"

/* Formatted bytes in one batch. A sink that can stall keeps its batch, so it gets less. */
constexpr size_t FILE_BATCH_MAX = 2 * PEEK_MAX;
constexpr size_t STREAM_BATCH_MAX = (size_t)64 * 1024;
/* A pipe found this full is busy. Few may grow, because a user's pipes share one allowance. */
constexpr ssize_t BUSY_BYTES = (ssize_t)48 * 1024;
constexpr int GROWN_PIPES_MAX = 16;
constexpr usec_t RETRY_US = 100 * USEC_PER_MS;

static void on_readable(struct ev_loop *loop, struct ev_io *watcher, int events) {
	io_revive(loop, watcher, events);
	flow_queue(CONTAINER_OF(watcher, struct capture, readable));
}

void flow_start(struct capture *capture, int fd) {
	ev_io_init(&capture->readable, on_readable, fd, EV_READ);
	ev_io_start(capture_logger(capture)->loop, &capture->readable);
}

static void join(struct capture *capture, struct list *queue) {
	ev_io_stop(capture_logger(capture)->loop, &capture->readable);
	list_remove(&capture->link);
	list_append(queue, &capture->link);
}

void flow_queue(struct capture *capture) {
	if (!capture->sending && !list_linked(&capture->link)) {
		join(capture, &capture_logger(capture)->ready);
		logger_wake(capture_logger(capture));
	}
}

static void starve(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	join(capture, &logger->starved);
	if (!ev_is_active(&logger->retry)) {
		timer_set(logger->loop, &logger->retry, RETRY_US);
	}
}

static bool closed(const struct capture *capture) {
	return capture_row(capture)->state == ROW_CLOSED;
}

/* Decides what it waits for next. Returns false if it is retired. */
static bool rest(struct capture *capture) {
	list_remove(&capture->link);
	if (closed(capture) && capture_row(capture)->left_bytes == 0 && capture->line == nullptr) {
		capture_retire(capture);
		return false;
	}
	if (closed(capture) || (capture->line != nullptr && capture->line->ended)) {
		flow_queue(capture);
	} else {
		ev_io_start(capture_logger(capture)->loop, &capture->readable);
	}
	return true;
}

static void count_read(struct capture *capture, size_t size) {
	if (closed(capture)) {
		uint32_t *left = &capture_row(capture)->left_bytes;
		*left -= size < *left ? (uint32_t)size : *left;
	}
}

static void consume(struct capture *capture, size_t size) {
	if (capture->line != nullptr) {
		line_drop(capture);
	} else {
		peek_discard(&capture_logger(capture)->peek, capture->readable.fd, size);
		count_read(capture, size);
	}
}

void flow_sent(struct capture *capture, size_t size) {
	capture->sending = false;
	if (size > 0) {
		consume(capture, size);
	}
	/* Not rest(): retiring could destroy the sink that is calling. */
	flow_queue(capture);
}

static ssize_t look(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	/* A process that was left behind must not keep a closed capture going for ever. */
	size_t wanted = closed(capture) ? capture_row(capture)->left_bytes : PEEK_MAX;
	size_t most = capture->sink->mode == SINK_REGULAR ? PEEK_MAX : LOG_LINE_MAX + 1;
	wanted = wanted < most ? wanted : most;
	ssize_t size = wanted > 0 ? peek_start(&logger->peek, capture->readable.fd, wanted) : 0;
	if (size >= BUSY_BYTES && !capture->grown && logger->grown_count < GROWN_PIPES_MAX) {
		capture->grown = true;
		logger->grown_count++;
		peek_grow(&logger->peek, capture->readable.fd);
	}
	return size;
}

/* Finds bytes that start with a whole line. Returns 1, 0 if there are none, or a negative errno. */
static int gather(struct capture *capture, struct batch *batch) {
	if (capture->line == nullptr || !capture->line->ended) {
		const char *bytes = capture_logger(capture)->peek.bytes;
		ssize_t result = look(capture);
		if (result < 0) {
			return (int)result;
		}
		size_t size = (size_t)result;
		if (capture->line == nullptr &&
		    memchr(bytes, '\n', size <= LOG_LINE_MAX ? size : LOG_LINE_MAX + 1) !=
		            nullptr) {
			batch->bytes = bytes;
			batch->size = size;
			return 1;
		}
		if (size > 0 && (result = line_extend(capture, bytes, size)) < 0) {
			return (int)result;
		}
		count_read(capture, size > 0 ? (size_t)result : SIZE_MAX);
	}
	struct line *line = capture->line;
	if (line != nullptr && closed(capture) && capture_row(capture)->left_bytes == 0) {
		line_end(line);
	}
	if (line == nullptr || !line->ended) {
		return 0;
	}
	batch->bytes = line->text.data;
	batch->size = line->text.length;
	return 1;
}

/* Returns how much of the batch is now in logger->formatted; 0 if memory ran out. */
static size_t format(const struct sink *sink, const struct batch *batch, bool diverted,
                     size_t room) {
	struct logger *logger = sink->logger;
	struct style style = {
		.format = stream_target(batch->service, batch->stream)->format,
		.label_width = logger->label_width,
		.colour = sink->colour ? colours_find(&logger->colours, batch->service->name) : 0,
		.labelled = diverted,
	};
	buf_clear(&logger->formatted);
	size_t size = format_lines(&logger->formatted, batch, &style, room);
	return logger->formatted.failed ? 0 : size;
}

static size_t room_in(const struct sink *sink, const struct service_config *service) {
	if (!sink->rotates || service->log_max_size == 0) {
		return SIZE_MAX;
	}
	uint64_t used = sink->size + sink->unended;
	uint64_t room = used < service->log_max_size ? service->log_max_size - used : 0;
	return room < SIZE_MAX ? (size_t)room : SIZE_MAX;
}

/* Returns how much of the batch the sink took: 0 if its file has failed. Or -ENOMEM. */
static ssize_t offer(struct sink *sink, const struct batch *batch, bool diverted) {
	if (!sink_prepare(sink)) {
		return 0;
	}
	struct buf *text = &sink->logger->formatted;
	size_t most = sink->mode == SINK_REGULAR ? FILE_BATCH_MAX : STREAM_BATCH_MAX;
	size_t room = room_in(sink, batch->service);
	size_t size = format(sink, batch, diverted, room < most ? room : most);
	if (size == 0) {
		return -ENOMEM;
	}
	/* Only a first line can overflow the room. */
	if (text->length > room && sink->size > 0 && !file_rotate(sink, batch->service->log_keep)) {
		return 0;
	}
	size_t length = text->length;
	size_t sent = sink_send(sink, text);
	if (sent > 0 && sent < length) {
		size = format(sink, batch, diverted, sent);
	}
	return sent > 0 ? (ssize_t)size : 0;
}

static bool deliver(struct capture *capture, struct batch *batch) {
	struct logger *logger = capture_logger(capture);
	struct sink *sink = capture->sink;
	ssize_t size = offer(sink, batch, false);
	if (size == 0 && (sink = console_sink(logger, STDOUT_FILENO)) != nullptr) {
		if (sink_stalled(sink)) {
			join(capture, &sink->waiting);
			return false;
		}
		size = offer(sink, batch, true);
	}
	if (size <= 0) {
		starve(capture);
		return false;
	}
	batch->size = (size_t)size;
	recent_add(&logger->recent, batch, capture->run, sink->rotates);
	readers_feed(logger, batch);
	if (sink_stalled(sink)) {
		ev_io_stop(logger->loop, &capture->readable);
		list_remove(&capture->link);
		capture->sending = true;
		sink->sender = capture;
		sink->sender_bytes = batch->size;
		return false;
	}
	consume(capture, batch->size);
	return rest(capture);
}

bool flow_step(struct capture *capture) {
	if (capture->sending) {
		return false;
	}
	const struct output_row *row = capture_row(capture);
	if (closed(capture) && row->left_bytes == 0 && capture->line == nullptr) {
		return rest(capture);
	}
	if (sink_stalled(capture->sink)) {
		join(capture, &capture->sink->waiting);
		return false;
	}
	struct batch batch = {
		.service = capture->service,
		.instance = row->instance,
		.stream = row->stream,
		.time_ms = clock_wall_ms(),
	};
	int found = gather(capture, &batch);
	if (found < 0) {
		starve(capture);
	} else if (found == 0) {
		rest(capture);
	}
	return found > 0 && deliver(capture, &batch);
}

void flow_catch_up(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	logger_wake(logger);
	for (bool more = true; more && logger->spent_us < 4 * TURN_US;) {
		usec_t start = clock_now();
		more = flow_step(capture);
		logger->spent_us += clock_now() - start;
	}
}
