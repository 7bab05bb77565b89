/* A capture's life: opened or taken over, handed to children, closed, and retired once empty. */
#include "log/capture.h"

#include <fcntl.h>
#include <stdlib.h>

#include "log/sink.h"
#include "os/fd.h"

/* For output whose service is no longer known. The reference that it starts with keeps it. */
static struct service_config removed_service = {
	.references = 1,
	.instances = 1,
	.extra = &service_extra_none,
	.name = "(removed)",
	.log = {.kind = LOG_KIND_CONSOLE, .format = LOG_FORMAT_PREFIX},
	.log_stderr = {.kind = LOG_KIND_WITH_STDOUT},
};

static bool has_pipe(const struct service_config *service, enum stream stream) {
	const struct log_target *target = stream_target(service, stream);
	return target_captured(target) && (stream == STREAM_STDOUT || !streams_alike(service) ||
	                                   target->format == LOG_FORMAT_JSON);
}

static struct capture *create(struct logger *logger, struct service_config *service) {
	struct capture *capture = calloc(1, sizeof(*capture));
	if (capture != nullptr) {
		capture->readable.data = logger;
		capture->service = service_config_ref(service);
	}
	return capture;
}

static void destroy(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	ev_io_stop(logger->loop, &capture->readable);
	list_remove(&capture->link);
	logger->grown_count -= capture->grown;
	line_free(capture);
	service_config_unref(capture->service);
	free(capture);
}

static struct sink *find_sink(struct logger *logger, const struct log_target *target) {
	return target->kind == LOG_KIND_FILE ? file_sink(logger, target->path)
	                                     : console_sink(logger, STDOUT_FILENO);
}

/* Makes the capture for a row that has its pipe. nullptr if memory ran out. */
static struct capture *attach(struct logger *logger, struct service_config *service, size_t index) {
	struct capture *capture = create(logger, service);
	if (capture == nullptr) {
		return nullptr;
	}
	capture->row = (uint32_t)index;
	const struct output_row *row = capture_row(capture);
	capture->sink = find_sink(logger, stream_target(service, row->stream));
	if (capture->sink == nullptr || line_restore(capture) < 0) {
		file_release(capture->sink);
		destroy(capture);
		return nullptr;
	}
	logger->pipes.captures[index] = capture;
	flow_start(capture, row->pipe.fd);
	if (capture->line != nullptr) {
		flow_queue(capture);
	}
	return capture;
}

static struct capture **closed_bucket(struct logger *logger, uint64_t fingerprint,
                                      unsigned instance) {
	return &logger->closed[(fingerprint + instance) % LOG_BUCKETS];
}

static void unlist_closed(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	const struct output_row *row = capture_row(capture);
	struct capture **link = closed_bucket(logger, row->fingerprint, row->instance);
	while (*link != capture) {
		link = &(*link)->next;
	}
	*link = capture->next;
	capture->next = nullptr;
	logger->closed_count--;
}

static void release(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	size_t index = capture->row;
	file_release(capture->sink);
	destroy(capture);
	if (index > 0) {
		pipes_free_row(&logger->pipes, index);
	}
}

void capture_retire(struct capture *capture) {
	unlist_closed(capture);
	release(capture);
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
	uint64_t fingerprint = spec->service->release;
	struct capture *capture = logger->closed_count > 0
	                                  ? *closed_bucket(logger, fingerprint, spec->instance)
	                                  : nullptr;
	for (; capture != nullptr; capture = capture->next) {
		struct output_row *row = capture_row(capture);
		if (capture->service->release == fingerprint && row->instance == spec->instance &&
		    row->stream == stream) {
			unlist_closed(capture);
			end_last_line(capture);
			row->instance_id = spec->instance_id;
			pipes_set_state(row, ROW_OPEN);
			return capture;
		}
	}
	return nullptr;
}

static int prepare(struct logger *logger, struct error *error) {
	if (logger->closed == nullptr &&
	    (logger->closed = calloc(LOG_BUCKETS, sizeof(void *))) == nullptr) {
		return error_no_memory(error);
	}
	int result = peek_init(&logger->peek);
	return result < 0 ? error_system(error, -result, "cannot make a pipe for output") : 0;
}

static int make_pipe(struct output_row *row, uid_t uid, struct error *error) {
	int result = fdstore_pipe(&row->pipe);
	if (result == -ENOENT) {
		return error_set(error, ENOENT,
		                 "cannot capture output without /proc; mount it, or set "
		                 "log = inherit");
	}
	if (result < 0) {
		return error_system(error, -result, "cannot make a pipe for output");
	}
	/* Opening /dev/stdout checks this mode. Only those who hold the pipe can name it. */
	if (uid != (uid_t)-1) {
		fchmod(row->pipe.fd, 0666);
	}
	return 0;
}

static int open_stream(struct capture **capture, struct logger *logger,
                       const struct capture_spec *spec, enum stream stream, struct error *error) {
	if ((*capture = revive(logger, spec, stream)) != nullptr) {
		return 0;
	}
	int index = pipes_take_row(&logger->pipes, error);
	if (index < 0) {
		return index;
	}
	struct output_row *row = pipes_row(&logger->pipes, (size_t)index);
	row->fingerprint = spec->service->release;
	row->instance_id = spec->instance_id;
	row->instance = (uint16_t)spec->instance;
	row->stream = stream;
	int result = make_pipe(row, spec->uid, error);
	if (result == 0 && (*capture = attach(logger, spec->service, (size_t)index)) == nullptr) {
		result = error_no_memory(error);
	}
	if (result < 0) {
		pipes_free_row(&logger->pipes, (size_t)index);
		return result;
	}
	pipes_set_state(row, ROW_OPEN);
	return 0;
}

static bool regain(struct logger *logger, struct output_row *row, pid_t pid) {
	return fdstore_claim(&row->pipe) ||
	       fdstore_regain_pipe(&row->pipe, pid, logger->pipes.folder);
}

static int resume_stream(struct capture **capture, struct logger *logger,
                         const struct capture_spec *spec, enum stream stream, pid_t pid,
                         struct error *error) {
	int index = pipes_find_row(&logger->pipes, spec->instance_id, stream);
	if (index < 0) {
		return error_no_memory(error);
	}
	if (index > 0 && regain(logger, pipes_row(&logger->pipes, (size_t)index), pid)) {
		*capture = attach(logger, spec->service, (size_t)index);
		return *capture != nullptr ? 0 : error_no_memory(error);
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
		struct capture **place = first == nullptr ? &first : &first->next;
		int result = prepare(logger, error);
		if (result == 0) {
			result = pid < 0 ? open_stream(place, logger, spec, stream, error)
			                 : resume_stream(place, logger, spec, stream, pid, error);
		}
		if (result < 0) {
			capture_close(first);
			return result;
		}
	}
	if (first == nullptr) {
		if ((first = create(logger, spec->service)) == nullptr) {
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

/* Of the one or two that an instance has, the one that this stream goes to. */
static const struct capture *capture_for(const struct capture *capture, enum stream stream) {
	return stream == STREAM_STDERR && capture->next != nullptr ? capture->next : capture;
}

uint32_t capture_inode(const struct capture *capture, int stream) {
	return capture->row > 0 ? capture_row(capture_for(capture, stream))->pipe.inode : 0;
}

static int child_fd(const struct capture *capture, enum stream stream) {
	enum log_kind kind = stream_target(capture->service, stream)->kind;
	if (kind == LOG_KIND_INHERIT) {
		return stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
	}
	if (kind == LOG_KIND_NONE) {
		int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
		return fd < 0 ? -errno : fd;
	}
	return fdstore_pipe_writer(&capture_row(capture_for(capture, stream))->pipe);
}

int capture_child_fds(struct capture *capture, int fds[2], struct error *error) {
	int out = child_fd(capture, STREAM_STDOUT);
	bool shared = streams_alike(capture->service) && capture->next == nullptr &&
	              capture->service->log.kind != LOG_KIND_INHERIT;
	int err = out < 0 || shared ? out : child_fd(capture, STREAM_STDERR);
	if (err < 0) {
		if (out > STDERR_FILENO) {
			close(out);
		}
		return error_system(error, -err, "cannot open its output");
	}
	fds[0] = out;
	fds[1] = err;
	return 0;
}

size_t capture_spare_readers(struct capture *capture, int fds[2]) {
	/* Without saved state nobody takes over, and nothing outlives a PID 1. */
	if (capture->row == 0 || capture_logger(capture)->pipes.folder < 0 || getpid() == 1) {
		return 0;
	}
	size_t count = 0;
	for (; capture != nullptr; capture = capture->next) {
		fds[count] = fdstore_pipe_reader(&capture_row(capture)->pipe);
		count += fds[count] >= 0;
	}
	return count;
}

static void close_stream(struct capture *capture) {
	size_t unread = capture->row > 0 ? pipe_unread(capture->readable.fd) : 0;
	if (unread == 0 && capture->line == nullptr && !capture->sending) {
		release(capture);
		return;
	}
	struct logger *logger = capture_logger(capture);
	struct output_row *row = capture_row(capture);
	pipes_set_state(row, ROW_CLOSED);
	row->left_bytes = (uint32_t)unread;
	struct capture **bucket = closed_bucket(logger, row->fingerprint, row->instance);
	capture->next = *bucket;
	*bucket = capture;
	logger->closed_count++;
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
			capture = attach(logger, service != nullptr ? service : &removed_service,
			                 index);
		}
		if (capture != nullptr) {
			close_stream(capture);
		} else {
			pipes_free_row(pipes, index);
		}
	}
}

void captures_abandon(struct logger *logger) {
	for (size_t index = FIRST_ROW; index < logger->pipes.capture_count; index++) {
		if (logger->pipes.captures[index] != nullptr) {
			destroy(logger->pipes.captures[index]);
		}
	}
	for (struct list *link = nullptr; (link = list_shift(&logger->bare)) != nullptr;) {
		destroy(CONTAINER_OF(link, struct capture, link));
	}
	free(logger->closed);
}
