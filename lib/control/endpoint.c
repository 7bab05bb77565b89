#include "control/endpoint.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/local.h"
#include "control/metrics.h"
#include "control/pool.h"
#include "control/select.h"
#include "core/view.h"
#include "net/inet.h"
#include "os/fd.h"

constexpr int HTTP_CLIENTS_MAX = 64;
constexpr unsigned HTTP_HEAD_MAX = 16U << 10;
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct endpoint {
	struct pool pool;
	const struct core *core;
	struct address address;
};

struct response {
	const char *status, *type;
	struct buf body;
	bool head_only;
};

static void set_response(struct response *response, const char *status, const char *body) {
	response->status = status;
	buf_printf(&response->body, "%s\n", body);
}

static void set_readiness(struct response *response, bool ready) {
	set_response(response, ready ? "200 OK" : "503 Service Unavailable",
	             ready ? "ready" : "not ready");
}

static void answer_ready(struct response *response, const struct core *core, const char *name) {
	struct target target;
	struct error error;
	if (target_find(core, name, &target, &error) < 0) {
		set_response(response, "404 Not Found", "no such service");
		return;
	}
	bool ready = service_ready(target.service);
	if (target.instance >= 0) {
		const struct slot *slot = target.service->slots[target.instance];
		enum state state = slot_state(slot);
		ready = ready && slot->record->stop_reason == STOP_NONE &&
		        (state == STATE_READY || state == STATE_DONE || state == STATE_SCHEDULED);
	}
	set_readiness(response, ready);
}

static void route(struct response *response, const struct core *core, const char *path) {
	if (strcmp(path, "/live") == 0) {
		set_response(response, "200 OK", "live");
	} else if (strcmp(path, "/ready") == 0 || strcmp(path, "/ready/") == 0) {
		set_readiness(response, core_all_ready(core));
	} else if (strncmp(path, "/ready/", strlen("/ready/")) == 0) {
		answer_ready(response, core, path + strlen("/ready/"));
	} else if (strcmp(path, "/metrics") == 0) {
		response->status = "200 OK";
		response->type = "text/plain; version=0.0.4; charset=utf-8";
		metrics_render(&response->body, core);
	} else {
		set_response(response, "404 Not Found",
		             "try /ready, /ready/NAME, /live or /metrics");
	}
}

/* In place: drops the query and undoes percent escapes, except that of a NUL. */
static char *decode_path(char *target) {
	char *to = target;
	for (const char *from = target; *from != '\0' && *from != '?'; from++) {
		if (from[0] == '%' && isxdigit((unsigned char)from[1]) &&
		    isxdigit((unsigned char)from[2]) && strncmp(from, "%00", 3) != 0) {
			*to++ = (char)strtol((char[]){from[1], from[2], '\0'}, nullptr, 16);
			from += 2;
		} else {
			*to++ = *from;
		}
	}
	*to = '\0';
	return target;
}

static void answer(struct response *response, const struct core *core, char *head) {
	char *line = strsep(&head, "\r\n");
	const char *method = strsep(&line, " ");
	char *target = strsep(&line, " ");
	response->head_only = strcmp(method, "HEAD") == 0;
	if (line == nullptr || strncmp(line, "HTTP/1.", strlen("HTTP/1.")) != 0) {
		set_response(response, "400 Bad Request", "this is not an HTTP/1 request");
	} else if (!response->head_only && strcmp(method, "GET") != 0) {
		set_response(response, "405 Method Not Allowed", "this endpoint is read-only");
	} else {
		route(response, core, decode_path(target));
	}
}

/* The body, which can be megabytes of metrics, becomes the peer's output without a copy. */
static void send_response(struct peer *peer, struct response *response) {
	char head[256];
	snprintf(head, sizeof(head),
	         "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nAllow: GET, HEAD\r\n"
	         "Cache-Control: no-store\r\nConnection: close\r\n\r\n",
	         response->status, response->type, response->body.length);
	peer->out = response->body;
	peer->out.length = response->head_only ? 0 : peer->out.length;
	buf_insert(&peer->out, 0, head);
	peer->out.length = peer->out.failed ? 0 : peer->out.length;
	peer_finish(peer);
}

static bool head_complete(const struct buf *in, size_t fresh) {
	size_t from = in->length - fresh > 2 ? in->length - fresh - 2 : 0;
	const char *bytes = buf_text(in) + from;
	return memmem(bytes, in->length - from, "\n\r\n", 3) != nullptr ||
	       memmem(bytes, in->length - from, "\n\n", 2) != nullptr;
}

static void on_received(struct peer *peer, size_t fresh) {
	const struct endpoint *endpoint = CONTAINER_OF(peer->pool, struct endpoint, pool);
	struct response response = {.type = PLAIN_TEXT};
	if (peer->in.length > HTTP_HEAD_MAX) {
		set_response(&response, "431 Request Header Fields Too Large",
		             "the request is too long");
	} else if (fresh > 0 && head_complete(&peer->in, fresh)) {
		answer(&response, endpoint->core, peer->in.data);
	} else if (peer->ended && peer->in.length > 0) {
		set_response(&response, "400 Bad Request", "the request was cut short");
	} else {
		return;
	}
	/* Only what was refused for its form or its method can have more to come. */
	peer->linger = response.status[0] == '4' && strncmp(response.status, "404", 3) != 0;
	send_response(peer, &response);
}

static const struct pool_kind visitors = {
	.peer_size = sizeof(struct peer),
	.peer_max = HTTP_CLIENTS_MAX,
	.no_memory = "HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\n\r\n",
	.received = on_received,
};

static int listen_on_tcp(const struct address *given, struct error *error) {
	struct address address = inet_resolve_family(given);
	[[gnu::cleanup(fd_close)]] int fd = stream_socket(&address);
	if (fd < 0 || socket_set(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 ||
	    bind(fd, &address.any, address.length) < 0 || listen(fd, SOMAXCONN) < 0) {
		return error_system(error, errno, "cannot listen on %s",
		                    address_format(given).text);
	}
	return fd_take(&fd);
}

int endpoint_create(struct endpoint **endpoint, struct ev_loop *loop, const struct core *core,
                    const struct address *address, struct error *error) {
	struct endpoint *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	int listener = address->any.sa_family == AF_UNIX
	                       ? local_listen(address_format(address).text, getegid(), error)
	                       : listen_on_tcp(address, error);
	if (listener < 0) {
		free(made);
		return error_wrap(error, -listener, "http");
	}
	made->core = core;
	made->address = *address;
	pool_init(&made->pool, &visitors, loop, listener);
	*endpoint = made;
	return 0;
}

void endpoint_destroy(struct endpoint *endpoint) {
	if (endpoint == nullptr) {
		return;
	}
	if (endpoint->address.any.sa_family == AF_UNIX) {
		local_remove(address_format(&endpoint->address).text);
	}
	pool_finish(&endpoint->pool);
	free(endpoint);
}
