#include "log/capture.h"

#include <stdlib.h>

#include "log/file.h"
#include "log/line.h"
#include "log/terminal.h"

struct capture *capture_create(struct logger *logger, struct service_config *service) {
	struct capture *capture = calloc(1, sizeof(*capture));
	if (capture != nullptr) {
		capture->readable.data = logger;
		capture->service = service_config_ref(service);
	}
	return capture;
}

void capture_destroy(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	ev_io_stop(logger->loop, &capture->readable);
	list_remove(&capture->link);
	logger->grown_count -= capture->grown;
	terminal_detach(capture);
	line_free(capture);
	service_config_unref(capture->service);
	free(capture);
}

void capture_release(struct capture *capture) {
	struct logger *logger = capture_logger(capture);
	size_t index = capture->row;
	file_release(capture->sink);
	capture_destroy(capture);
	if (index > 0) {
		pipes_free_row(&logger->pipes, index);
	}
}

void captures_abandon(struct logger *logger) {
	for (size_t index = FIRST_ROW; index < logger->pipes.capture_count; index++) {
		if (logger->pipes.captures[index] != nullptr) {
			capture_destroy(logger->pipes.captures[index]);
		}
	}
	for (struct list *link = nullptr; (link = list_shift(&logger->bare)) != nullptr;) {
		capture_destroy(CONTAINER_OF(link, struct capture, link));
	}
	free(logger->closed);
}

static struct capture **bucket_for(const struct logger *logger, uint64_t release,
                                   unsigned instance) {
	return &logger->closed[(release + instance) % LOG_BUCKETS];
}

static struct capture **bucket_of(const struct capture *capture) {
	const struct output_row *row = capture_row(capture);
	return bucket_for(capture_logger(capture), row->fingerprint, row->instance);
}

void closed_add(struct capture *capture) {
	capture->next = *bucket_of(capture);
	*bucket_of(capture) = capture;
	capture_logger(capture)->closed_count++;
}

void closed_remove(struct capture *capture) {
	struct capture **link = bucket_of(capture);
	while (*link != capture) {
		link = &(*link)->next;
	}
	*link = capture->next;
	capture->next = nullptr;
	capture_logger(capture)->closed_count--;
}

struct capture *closed_find(const struct logger *logger, const struct service_config *service,
                            unsigned instance, enum stream stream) {
	struct capture *capture = logger->closed_count > 0
	                                  ? *bucket_for(logger, service->release, instance)
	                                  : nullptr;
	for (; capture != nullptr; capture = capture->next) {
		const struct output_row *row = capture_row(capture);
		if (capture->service->release == service->release && row->instance == instance &&
		    row->stream == stream && row->has_terminal == service->tty) {
			break;
		}
	}
	return capture;
}
