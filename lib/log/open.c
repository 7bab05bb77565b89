/* A capture's life: opened or taken over, and closed. It is freed once it has no output left. */
#include <stdlib.h>

#include "log/capture.h"
#include "log/console.h"
#include "log/file.h"
#include "log/flow.h"
#include "log/line.h"
#include "log/log.h"
#include "log/terminal.h"
#include "os/fd.h"

/* For output whose service is no longer known. The reference that it starts with keeps it. */
static struct service_config removed_service = {
	.references = 1,
	.instances = 1,
	.shared = &service_shared_none,
	.name = "(removed)",
	.log = {.kind = LOG_KIND_CONSOLE, .format = LOG_FORMAT_PREFIX},
	.log_stderr = {.kind = LOG_KIND_WITH_STDOUT},
};

static bool has_pipe(const struct service_config *service, enum stream stream) {
	const struct log_target *target = stream_target(service, stream);
	return target_captured(target) && (stream == STREAM_STDOUT || !streams_alike(service) ||
	                                   target->format == LOG_FORMAT_JSON);
}

static struct sink *find_sink(struct logger *logger, const struct service_config *service,
                              enum stream stream) {
	const struct log_target *target = stream_target(service, stream);
	return target->kind == LOG_KIND_FILE ? file_sink(logger, target->path, service)
	                                     : console_sink(logger, STDOUT_FILENO);
}

/* Makes the capture for a row that has its pipe. */
static int attach(struct capture **made, struct logger *logger, struct service_config *service,
                  size_t index, struct error *error) {
	struct capture *capture = capture_create(logger, service);
	if (capture == nullptr) {
		return error_no_memory(error);
	}
	capture->row = (uint32_t)index;
	const struct output_row *row = capture_row(capture);
	capture->sink = find_sink(logger, service, row->stream);
	int result = capture->sink != nullptr ? line_restore(capture) : -ENOMEM;
	if (result < 0 || (result = terminal_attach(capture)) < 0) {
		file_release(capture->sink);
		capture_destroy(capture);
		return result == -ENOMEM ? error_no_memory(error)
		                         : error_system(error, -result, "cannot open its terminal");
	}
	logger->pipes.captures[index] = *made = capture;
	flow_start(capture, row->pipe.fd);
	if (capture->line != nullptr) {
		flow_queue(capture);
	}
	return 0;
}

/* Keeps the next process's first line from continuing the last one's. */
static void end_last_line(struct capture *capture) {
	struct peek *peek = &capture_logger(capture)->peek;
	int fd = capture->readable.fd;
	bool unended = peek_end(peek, fd, 0, 1) > 0
	                       ? peek->bytes[0] != '\n'
	                       : capture->line != nullptr && !capture->line->ended;
	if (unended && write(fd, "\n", 1) < 0) {
		peek_grow(peek, fd);
		TEMP_FAILURE_RETRY(write(fd, "\n", 1));
	}
}

/*
 * An instance that starts again while its last output still waits gets the same pipe. That keeps
 * the order, and a crash loop is slowed by a stalled sink like any other writer.
 */
static struct capture *revive(struct logger *logger, const struct capture_spec *spec,
                              enum stream stream) {
	struct capture *capture = closed_find(logger, spec->service, spec->instance, stream);
	if (capture != nullptr) {
		closed_remove(capture);
		end_last_line(capture);
		terminal_pause(capture, false);
		capture_row(capture)->instance_id = spec->instance_id;
		pipes_set_state(capture_row(capture), ROW_OPEN);
	}
	return capture;
}

static int prepare(struct logger *logger, struct error *error) {
	if (logger->closed == nullptr &&
	    (logger->closed = calloc(LOG_BUCKETS, sizeof(void *))) == nullptr) {
		return error_no_memory(error);
	}
	int result = peek_init(&logger->peek);
	return result < 0 ? error_system(error, -result, "cannot make a pipe for output") : 0;
}

/* Opening /dev/stdout checks this mode. Only those who hold the pipe can name it. */
static void open_to_all(const struct output_row *row) {
	fchmod(row->pipe.fd, 0666);
}

static int make_pipe(struct output_row *row, struct error *error) {
	int result = fdstore_pipe(&row->pipe);
	if (result == -ENOENT) {
		return error_set(error, ENOENT,
		                 "cannot capture output without /proc; mount it, or set "
		                 "log = inherit");
	}
	if (result < 0) {
		return error_system(error, -result, "cannot make a pipe for output");
	}
	open_to_all(row);
	return 0;
}

static int open_stream(struct capture **capture, struct logger *logger,
                       const struct capture_spec *spec, enum stream stream, struct error *error) {
	if ((*capture = revive(logger, spec, stream)) != nullptr) {
		return 0;
	}
	int index = pipes_take_rows(&logger->pipes, spec->service->tty ? 2 : 1, error);
	if (index < 0) {
		return index;
	}
	struct output_row *row = pipes_row(&logger->pipes, (size_t)index);
	row->fingerprint = spec->service->release;
	row->instance_id = spec->instance_id;
	row->instance = (uint16_t)spec->instance;
	row->stream = stream;
	int result = make_pipe(row, error);
	if (result == 0 && spec->service->tty) {
		result = terminal_create(row, spec->uid, error);
	}
	if (result == 0) {
		result = attach(capture, logger, spec->service, (size_t)index, error);
	}
	if (result < 0) {
		pipes_free_row(&logger->pipes, (size_t)index);
		return result;
	}
	pipes_set_state(row, ROW_OPEN);
	return 0;
}

static bool regain(struct logger *logger, struct output_row *row, pid_t pid) {
	if (row->has_terminal && !fdstore_claim(&row[1].pipe)) {
		row->has_terminal = false;
	}
	if (!fdstore_claim(&row->pipe) &&
	    !fdstore_regain_pipe(&row->pipe, pid, logger->pipes.folder)) {
		return false;
	}
	open_to_all(row);
	return true;
}

static int resume_stream(struct capture **capture, struct logger *logger,
                         const struct capture_spec *spec, enum stream stream, pid_t pid,
                         struct error *error) {
	int index = pipes_find_row(&logger->pipes, spec->instance_id, stream);
	if (index < 0) {
		return error_no_memory(error);
	}
	if (index > 0 && regain(logger, pipes_row(&logger->pipes, (size_t)index), pid)) {
		return attach(capture, logger, spec->service, (size_t)index, error);
	}
	return pid > 0 ? error_set(error, EPIPE, "its output pipe cannot be regained")
	               : open_stream(capture, logger, spec, stream, error);
}

/* A negative `pid` means a fresh start. */
static int assemble(struct capture **capture, struct logger *logger,
                    const struct capture_spec *spec, pid_t pid, struct error *error) {
	struct capture *first = nullptr;
	for (enum stream stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++) {
		if (!has_pipe(spec->service, stream)) {
			continue;
		}
		struct capture **link = first == nullptr ? &first : &first->next;
		int result = prepare(logger, error);
		if (result == 0) {
			result = pid < 0 ? open_stream(link, logger, spec, stream, error)
			                 : resume_stream(link, logger, spec, stream, pid, error);
		}
		if (result < 0) {
			capture_close(first);
			return result;
		}
	}
	if (first == nullptr) {
		if ((first = capture_create(logger, spec->service)) == nullptr) {
			return error_no_memory(error);
		}
		list_append(&logger->bare, &first->link);
	}
	logger->run_count++;
	for (struct capture *each = first; each != nullptr; each = each->next) {
		each->run = logger->run_count;
	}
	*capture = first;
	return 0;
}

int capture_open(struct capture **capture, struct logger *logger, const struct capture_spec *spec,
                 struct error *error) {
	return assemble(capture, logger, spec, -1, error);
}

int capture_resume(struct capture **capture, struct logger *logger, const struct capture_spec *spec,
                   pid_t pid, struct error *error) {
	return assemble(capture, logger, spec, pid > 0 ? pid : 0, error);
}

static void close_stream(struct capture *capture) {
	size_t unread = 0;
	if (capture->row > 0) {
		terminal_drain(capture);
		unread = pipe_unread(capture->readable.fd);
	}
	if (unread == 0 && capture->line == nullptr && !capture->sending) {
		capture_release(capture);
		return;
	}
	struct output_row *row = capture_row(capture);
	terminal_pause(capture, true);
	pipes_set_state(row, ROW_CLOSED);
	row->left_bytes = (uint32_t)unread;
	closed_add(capture);
	flow_queue(capture);
	flow_catch_up(capture);
}

void capture_close(struct capture *capture) {
	while (capture != nullptr) {
		struct capture *next = capture->next;
		close_stream(capture);
		capture = next;
	}
}

void logger_resume_closed(struct logger *logger,
                          struct service_config *(*find)(void *data, uint64_t fingerprint),
                          void *data) {
	struct pipe_table *pipes = &logger->pipes;
	pipes_end_recovery(pipes);
	for (size_t index = FIRST_ROW; index < pipes->capture_count; index++) {
		struct output_row *row = pipes_row(pipes, index);
		if (row->state == ROW_FREE || pipes->captures[index] != nullptr) {
			continue;
		}
		struct error error;
		struct capture *capture = nullptr;
		/* With its pipe lost, an unfinished line is still to be logged. */
		if ((regain(logger, row, 0) || (row->has_line && fdstore_pipe(&row->pipe) == 0)) &&
		    prepare(logger, &error) == 0) {
			struct service_config *service = find(data, row->fingerprint);
			attach(&capture, logger, service != nullptr ? service : &removed_service,
			       index, &error);
		}
		if (capture != nullptr) {
			close_stream(capture);
		} else {
			pipes_free_row(pipes, index);
		}
	}
}
