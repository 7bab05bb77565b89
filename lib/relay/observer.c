#include "relay/observer.h"

constexpr int UNANSWERED_MAX = 64;

/* Takes the framers' output, which no one wants. */
static struct buf scratch;

static void begin(struct framer *framer, llhttp_type_t type) {
	framer_init(framer, type);
	framer->without_data = true;
}

void observer_init(struct observer *observer, struct relay_shared *counts) {
	*observer = (struct observer){.counts = counts, .active = true};
	begin(&observer->request, HTTP_REQUEST);
	begin(&observer->response, HTTP_RESPONSE);
}

void observer_finish(struct observer *observer) {
	framer_finish(&observer->request);
	framer_finish(&observer->response);
	buf_finish(&observer->head);
}

static enum framer_event feed(struct observer *observer, struct framer *framer,
                              struct span *input) {
	buf_clear(&scratch);
	enum framer_event event = framer_feed(framer, input, &scratch);
	observer->active &= event == FRAMER_PAUSED || event == FRAMER_HEAD;
	return event;
}

size_t observer_from_client(struct observer *observer, struct span input) {
	struct framer *request = &observer->request;
	size_t size = input.size;
	while (observer->active && input.size > 0) {
		if (request->phase == FRAMER_DONE) {
			if (observer->closing) {
				return size - input.size;
			}
			begin(request, HTTP_REQUEST);
		}
		if (feed(observer, request, &input) != FRAMER_HEAD) {
			continue;
		}
		if (request->method == METHOD_CONNECT || observer->unanswered == UNANSWERED_MAX) {
			observer->active = false;
		} else {
			observer->head_requests |= (uint64_t)(request->method == METHOD_HEAD)
			                           << observer->unanswered++;
		}
	}
	return size;
}

static void take_head(struct observer *observer, bool shed, struct buf *out, size_t head_at) {
	struct framer *response = &observer->response;
	unsigned status = response->parser.status_code;
	observer->active &= status != HTTP_STATUS_SWITCHING_PROTOCOLS;
	if (status < 200 && observer->active) {
		begin(response, HTTP_RESPONSE);
		return;
	}
	relay_count(observer->counts, status / 100 == 5);
	bool only = observer->unanswered == 1 && !framer_in_head(&observer->request);
	if (shed && only && observer->active && response->keep_alive) {
		head_set_connection(out, head_at, "close");
		observer->closing = true;
	}
}

static void note_end(struct observer *observer) {
	if (observer->response.phase == FRAMER_DONE) {
		observer->unanswered--;
		observer->head_requests >>= 1;
		begin(&observer->response, HTTP_RESPONSE);
	}
}

static void release_head(struct observer *observer, struct buf *out) {
	if (observer->head.length > 0) {
		buf_add(out, observer->head.data, observer->head.length);
		out->failed |= observer->head.failed;
		buf_finish(&observer->head);
	}
}

void observer_from_backend(struct observer *observer, struct span input, bool shed,
                           struct buf *to_client) {
	struct framer *response = &observer->response;
	while (input.size > 0 && (observer->active &= observer->unanswered > 0)) {
		const char *start = input.bytes;
		size_t head_at = to_client->length;
		response->method = observer->head_requests & 1 ? METHOD_HEAD : METHOD_UNKNOWN;
		enum framer_event event = feed(observer, response, &input);
		if (event == FRAMER_PAUSED && framer_in_head(response)) {
			buf_add(&observer->head, start, (size_t)(input.bytes - start));
			to_client->failed |= observer->head.failed;
			return;
		}
		release_head(observer, to_client);
		buf_add(to_client, start, (size_t)(input.bytes - start));
		if (event == FRAMER_HEAD) {
			take_head(observer, shed, to_client, head_at);
		}
		note_end(observer);
	}
	release_head(observer, to_client);
	buf_add(to_client, input.bytes, input.size);
}

bool observer_backend_ended(struct observer *observer, struct buf *to_client) {
	release_head(observer, to_client);
	return observer->active && observer->unanswered > 0 && framer_in_head(&observer->response);
}

void observer_skip_response(struct observer *observer, size_t size) {
	framer_skip(&observer->response, size);
	note_end(observer);
}
