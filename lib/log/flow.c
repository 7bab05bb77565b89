#include "log/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "log/capture.h"
#include "log/console.h"
#include "log/file.h"
#include "log/follow.h"
#include "log/partial.h"
#include "log/terminal.h"
#include "os/clock.h"
#include "os/loop.h"

/* Formatted bytes in one batch. A sink that can stall keeps its batch, so it gets less. */
constexpr size_t FILE_BATCH_MAX = 2 * PEEK_MAX;
constexpr size_t STREAM_BATCH_MAX = (size_t)64 * 1024;
/* A pipe found this full is enlarged. Few may be, because a user's pipes share one allowance. */
constexpr size_t BUSY_BYTES = (size_t)16 * 1024;
constexpr int GROWN_PIPES_MAX = 16;
constexpr usec_t FILL_US = USEC_PER_MS;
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

static void on_pause_over(struct ev_loop *loop, struct ev_timer *timer, int events) {
	struct list *captures = &CONTAINER_OF(timer, struct pause, timer)->captures;
	for (struct list *link = nullptr; (link = list_shift(captures)) != nullptr;) {
		flow_queue(CONTAINER_OF(link, struct capture, link));
	}
}

void flow_init(struct logger *logger) {
	list_init(&logger->ready);
	list_init(&logger->filling.captures);
	list_init(&logger->starved.captures);
	ev_init(&logger->filling.timer, on_pause_over);
	ev_init(&logger->starved.timer, on_pause_over);
}

static void pause_for(struct capture *capture, struct pause *pause, usec_t duration_us) {
	join(capture, &pause->captures);
	if (!ev_is_active(&pause->timer)) {
		timer_set(capture_logger(capture)->loop, &pause->timer, duration_us);
	}
}

static void starve(struct capture *capture) {
	pause_for(capture, &capture_logger(capture)->starved, RETRY_US);
}

static bool closed(const struct capture *capture) {
	return capture_row(capture)->state == ROW_CLOSED;
}

static bool finished(const struct capture *capture) {
	return closed(capture) && capture_row(capture)->left_bytes == 0 && capture->line == nullptr;
}

/* Decides what it waits for next. Returns false if it is freed. */
static bool await_more(struct capture *capture) {
	list_remove(&capture->link);
	if (finished(capture)) {
		closed_remove(capture);
		capture_release(capture);
		return false;
	}
	if (closed(capture) || (capture->line != nullptr && capture->line->ended)) {
		flow_queue(capture);
		return true;
	}
	ev_io_start(capture_logger(capture)->loop, &capture->readable);
	if (capture->line != nullptr) {
		partial_schedule(capture);
	}
	return true;
}

/*
 * Waking for each line would cost more than the line does. So after two small batches in quick
 * succession the pipe is left to fill for a moment. A first line is never delayed.
 */
static bool should_fill(struct capture *capture, size_t found, int64_t time_ms) {
	unsigned last_ms = capture->batch_ms;
	capture->batch_ms = (uint32_t)time_ms;
	return capture->batch_ms - last_ms <= 2U && !closed(capture) &&
	       found < (capture->grown ? 4 * BUSY_BYTES : BUSY_BYTES);
}

static void count_read(struct capture *capture, size_t size) {
	if (closed(capture)) {
		struct output_row *row = capture_row(capture);
		row->left_bytes -= size < row->left_bytes ? (uint32_t)size : row->left_bytes;
		if (row->left_bytes == 0 && row->has_terminal) {
			terminal_drain(capture);
			row->left_bytes = (uint32_t)pipe_unread(capture->readable.fd);
		}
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

static void on_sent(struct capture *capture, size_t size) {
	capture->sending = false;
	if (size > 0) {
		consume(capture, size);
	}
	/* Not await_more: freeing the capture could destroy the sink that is calling. */
	flow_queue(capture);
}

static void resize_pipe(struct capture *capture, size_t found) {
	struct logger *logger = capture_logger(capture);
	bool all_taken = logger->grown_count == GROWN_PIPES_MAX;
	if (found >= BUSY_BYTES && !capture->grown && !all_taken) {
		capture->grown = true;
		logger->grown_count++;
		peek_grow(&logger->peek, capture->readable.fd);
	} else if (found == 0 && capture->grown && all_taken &&
	           fcntl(capture->readable.fd, F_SETPIPE_SZ, PIPE_USUAL_BYTES) >= 0) {
		capture->grown = false;
		logger->grown_count--;
	}
}

static ssize_t look(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	/* A process that was left behind must not keep a closed capture going for ever. */
	size_t wanted = closed(capture) ? capture_row(capture)->left_bytes : PEEK_MAX;
	size_t most = capture->sink->mode == SINK_REGULAR ? PEEK_MAX : LOG_LINE_MAX + 1;
	wanted = wanted < most ? wanted : most;
	ssize_t size = wanted > 0 ? peek_start(&logger->peek, capture->readable.fd, wanted) : 0;
	if (size >= 0) {
		resize_pipe(capture, (size_t)size);
	}
	if (size > 0 && capture->service->tty) {
		const struct line *line = capture->line;
		terminal_break_lines(logger->peek.bytes, (size_t)size,
		                     line != nullptr &&
		                             strspn(line->text.data, "\r") < line->text.length);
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
static size_t format(struct sink *sink, const struct capture *capture, const struct batch *batch,
                     size_t room) {
	struct buf *text = &sink->logger->formatted;
	struct style style = sink_style(sink, batch);
	style.labelled = sink != capture->sink;
	buf_clear(text);
	size_t size = batch->size;
	if (line_continues(capture->line, &sink->open_line)) {
		line_format(text, capture->line, &style, &sink->open_line, 0);
		sink->unended &= text->failed;
	} else {
		size = format_lines(text, batch, &style, room);
	}
	return text->failed ? 0 : size;
}

static size_t room_in(const struct sink *sink, const struct service_config *service) {
	if (!sink->rotates || service->shared->log_max_size == 0) {
		return SIZE_MAX;
	}
	uint64_t used = sink->size + sink->unended;
	uint64_t room =
		used < service->shared->log_max_size ? service->shared->log_max_size - used : 0;
	return room < SIZE_MAX ? (size_t)room : SIZE_MAX;
}

/* Returns how much of the batch the sink took: 0 if its file has failed. Or -ENOMEM. */
static ssize_t write_batch(struct sink *sink, const struct capture *capture,
                           const struct batch *batch) {
	if (!sink_prepare(sink)) {
		return 0;
	}
	struct buf *text = &sink->logger->formatted;
	size_t most = sink->mode == SINK_REGULAR ? FILE_BATCH_MAX : STREAM_BATCH_MAX;
	size_t room = room_in(sink, batch->service);
	size_t size = format(sink, capture, batch, room < most ? room : most);
	if (size == 0) {
		return -ENOMEM;
	}
	/* Only a first line can overflow the room. */
	if (text->length > room && sink->size > 0 &&
	    !file_rotate(sink, batch->service->shared->log_keep)) {
		return 0;
	}
	size_t length = text->length;
	size_t sent = sink_send(sink, text);
	if (sent > 0 && sent < length) {
		size = format(sink, capture, batch, sent);
	}
	return sent > 0 ? (ssize_t)size : 0;
}

static bool deliver(struct capture *capture, struct batch *batch) {
	struct logger *logger = capture_logger(capture);
	struct sink *sink = capture->sink;
	ssize_t size = write_batch(sink, capture, batch);
	if (size == 0 && (sink = console_sink(logger, STDOUT_FILENO)) != nullptr) {
		if (sink_stalled(sink)) {
			join(capture, &sink->waiting);
			return false;
		}
		size = write_batch(sink, capture, batch);
	}
	if (size <= 0) {
		starve(capture);
		return false;
	}
	size_t found = batch->size;
	bool from_pipe = capture->line == nullptr;
	batch->size = (size_t)size;
	recent_add(&logger->recent, batch, capture->run, sink->rotates);
	followers_feed(logger, batch, capture->line);
	if (sink_stalled(sink)) {
		ev_io_stop(logger->loop, &capture->readable);
		list_remove(&capture->link);
		capture->sending = true;
		sink->sender = capture;
		sink->batch_sent = on_sent;
		sink->sender_bytes = batch->size;
		return false;
	}
	consume(capture, batch->size);
	if (from_pipe && should_fill(capture, found, batch->time_ms)) {
		pause_for(capture, &logger->filling, FILL_US);
		return true;
	}
	return await_more(capture);
}

bool flow_step(struct capture *capture) {
	if (capture->sending) {
		return false;
	}
	if (finished(capture)) {
		return await_more(capture);
	}
	if (sink_stalled(capture->sink)) {
		join(capture, &capture->sink->waiting);
		return false;
	}
	struct batch batch = capture_batch(capture);
	int found = gather(capture, &batch);
	if (found < 0) {
		starve(capture);
	} else if (found == 0) {
		await_more(capture);
	}
	return found > 0 && deliver(capture, &batch);
}

void flow_catch_up(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	logger_wake(logger);
	if (!closed(capture)) {
		terminal_drain(capture);
	}
	for (bool more = true; more && logger->spent_us < 4 * TURN_US;) {
		usec_t start = clock_now();
		more = flow_step(capture);
		logger->spent_us += clock_now() - start;
	}
}
