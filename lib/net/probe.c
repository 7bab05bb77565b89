/*
 * Our own listeners complete every handshake, so connecting to one proves nothing: the server has
 * to accept. A test connection is half-closed at once, which no server can get stuck on. If the
 * server then neither answers nor closes, the kernel is asked whether some process holds it.
 */
#include "net/probe.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "net/diag.h"
#include "net/http_check.h"
#include "net/inet.h"
#include "net/lookup.h"
#include "net/route.h"
#include "os/fd.h"
#include "os/loop.h"

constexpr usec_t LOOK_FIRST_US = 2 * USEC_PER_MS;
constexpr usec_t RETRY_LAST_US = 50 * USEC_PER_MS;
constexpr usec_t LOOK_LAST_US = 100 * USEC_PER_MS;
/* How long the server may go on writing once we know enough. Closing could give it SIGPIPE. */
constexpr usec_t CLOSING_US = 100 * USEC_PER_MS;

#define SKIPPED "cannot probe it: "

enum stage {
	STAGE_LOOKING_UP,
	STAGE_CONNECTING,
	STAGE_IDENTIFYING, /* who accepts it */
	STAGE_RETRYING,    /* another instance did */
	STAGE_SENDING,
	STAGE_WAITING,
	STAGE_CLOSING, /* the verdict is in */
};

struct probe {
	struct listeners *listeners;
	struct probe_spec spec;
	enum stage stage;
	int fd;
	ev_io io;
	ev_timer timer;
	usec_t pause_us, retry_us;
	bool own;            /* it goes to the instance's listener on `bound` */
	bool may_be_on_ipv6; /* $PORT has been tried only in IPv4 */
	struct address bound;
	struct route route;
	struct buf request;
	struct http_answer answer;
	char why[96]; /* empty: success */
};

static void wait_for(struct probe *probe, enum stage stage, int events) {
	probe->stage = stage;
	ev_io_stop(probe->listeners->loop, &probe->io);
	ev_io_set(&probe->io, probe->fd, events);
	ev_io_start(probe->listeners->loop, &probe->io);
}

static void set_timer(struct probe *probe, usec_t after_us) {
	timer_set(probe->listeners->loop, &probe->timer, after_us);
}

static void hang_up(struct probe *probe) {
	ev_io_stop(probe->listeners->loop, &probe->io);
	route_finish(&probe->route, probe->listeners);
	fd_close(&probe->fd);
}

/* The caller hears of it from the timer, so the probe is not freed while it is in use. */
static void conclude(struct probe *probe, const char *why) {
	snprintf(probe->why, sizeof(probe->why), "%s", why);
	probe->stage = STAGE_CLOSING;
	hang_up(probe);
	set_timer(probe, 0);
}

bool probe_was_skipped(const char *why) {
	return why != nullptr && strncmp(why, SKIPPED, strlen(SKIPPED)) == 0;
}

static void fail(struct probe *probe, int code) {
	char why[sizeof(probe->why)];
	switch (code) {
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case ENOBUFS:
		snprintf(why, sizeof(why), SKIPPED "%s", strerror(code));
		conclude(probe, why);
		break;
	case ECONNREFUSED:
		conclude(probe, "connection refused");
		break;
	case ECONNRESET:
	case EPIPE:
		conclude(probe, "connection reset");
		break;
	case ENOENT:
		conclude(probe, "no such socket");
		break;
	case EAGAIN:
		conclude(probe, "its queue of connections is full");
		break;
	default:
		conclude(probe, strerror(code));
	}
}

static void close_politely(struct probe *probe) {
	probe->stage = STAGE_CLOSING;
	set_timer(probe, CLOSING_US);
}

static int start_connecting(struct probe *probe, struct address target) {
	probe->route.target = target;
	probe->fd = stream_socket(&target);
	if (probe->fd < 0) {
		return probe->fd;
	}
	if (connect(probe->fd, &target.any, target.length) < 0 && errno != EINPROGRESS) {
		return -errno;
	}
	wait_for(probe, STAGE_CONNECTING, EV_WRITE);
	return 0;
}

static void connect_failed(struct probe *probe, int code) {
	if (probe->may_be_on_ipv6 && code == ECONNREFUSED) {
		probe->may_be_on_ipv6 = false;
		hang_up(probe);
		if (start_connecting(probe, inet_loopback(true, probe->spec.relay_port)) == 0) {
			return;
		}
	}
	fail(probe, code);
}

static void connect_plainly(struct probe *probe, struct address target) {
	int result = start_connecting(
		probe, target.any_family ? inet_loopback(false, inet_port(&target)) : target);
	if (result < 0) {
		connect_failed(probe, -result);
	}
}

/* A relay accepts whether or not the server does, so it is passed by. */
static void connect_to_own(struct probe *probe, struct listener *listener) {
	probe->spec.kind = probe->spec.kind == CHECK_TCP ? CHECK_ACCEPT : probe->spec.kind;
	if (probe->spec.way_unknown) {
		conclude(probe, "it has neither accepted on its socket nor bound $PORT");
	} else if (probe->spec.relay_port != 0) {
		probe->may_be_on_ipv6 = true;
		connect_plainly(probe, inet_loopback(false, probe->spec.relay_port));
	} else if (listener == nullptr) {
		fail(probe, ECONNREFUSED);
	} else {
		probe->own = true;
		probe->bound = listener->row->address;
		probe->fd = route_connect(&probe->route, probe->listeners, listener);
		if (probe->fd < 0) {
			fail(probe, -probe->fd);
		} else {
			wait_for(probe, STAGE_CONNECTING, EV_WRITE);
		}
	}
}

static void connect_to(struct probe *probe, const struct address *address) {
	struct listener *own = route_find(probe->listeners, probe->spec.instance_id, address);
	if (own != nullptr) {
		connect_to_own(probe, own);
	} else {
		connect_plainly(probe, *address);
	}
}

static struct listener *own_listener(const struct probe *probe) {
	return probe->own ? route_find(probe->listeners, probe->spec.instance_id, &probe->bound)
	                  : nullptr;
}

/* The one that the server accepts on. */
static const struct listener *passed_listener(const struct probe *probe) {
	const struct listener *own = own_listener(probe);
	return own != nullptr && own->private != nullptr ? own->private : own;
}

static bool is_accepted(const struct probe *probe) {
	struct connection connection;
	const struct listener *own = own_listener(probe);
	if (inet_is_ip(&probe->route.target) && (own == nullptr || !listener_has_namespace(own)) &&
	    diag_find(&probe->route.target, &probe->route.source, &connection) == 0) {
		return connection.state == CONNECTION_ACCEPTED;
	}
	struct pollfd queue = {.fd = own != nullptr ? listener_fd(passed_listener(probe)) : 0,
	                       .events = POLLIN};
	return queue.fd > 0 && poll(&queue, 1, 0) == 0;
}

/* A reset comes from a server that accepted and aborted, or from a listener that has closed. */
static bool is_still_listening(const struct probe *probe) {
	const struct listener *own = passed_listener(probe);
	struct connection connection;
	return own != nullptr ? listener_is_listening(own)
	                      : !probe->own && diag_find(&probe->route.target, &probe->route.source,
	                                                 &connection) == 0;
}

static void on_looked_up(struct probe *probe) {
	struct address address;
	bool found = lookup_read(probe->fd, &address);
	hang_up(probe);
	if (found) {
		connect_to(probe, &address);
	} else {
		conclude(probe, "the host name was not found");
	}
}

static void send_request(struct probe *probe) {
	ssize_t sent = send(probe->fd, probe->request.data, probe->request.length, MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN && errno != EINTR) {
		fail(probe, errno);
		return;
	}
	buf_consume(&probe->request, sent > 0 ? (size_t)sent : 0);
	if (probe->request.length > 0) {
		wait_for(probe, STAGE_SENDING, EV_WRITE);
	} else {
		wait_for(probe, STAGE_WAITING, EV_READ);
	}
}

static void on_reset(struct probe *probe, int code) {
	if (probe->spec.kind == CHECK_ACCEPT && (code == ECONNRESET || code == EPIPE) &&
	    is_still_listening(probe)) {
		conclude(probe, "");
	} else {
		fail(probe, code);
	}
}

static void ask(struct probe *probe) {
	if (probe->spec.kind == CHECK_TCP) {
		conclude(probe, "");
	} else if (probe->spec.kind == CHECK_HTTP) {
		send_request(probe);
	} else {
		shutdown(probe->fd, SHUT_WR);
		wait_for(probe, STAGE_WAITING, EV_READ);
		probe->pause_us = LOOK_FIRST_US;
		set_timer(probe, probe->pause_us);
	}
}

static void look_again(struct probe *probe) {
	probe->pause_us = usec_min(probe->pause_us * 2, LOOK_LAST_US);
	set_timer(probe, probe->pause_us);
}

/* Returns false while the connection is known to be in the queue. */
static bool find_server_end(const struct probe *probe, uint32_t *inode) {
	struct connection connection = {};
	struct stat file;
	int result = inet_is_ip(&probe->route.target)
	                     ? diag_find(&probe->route.target, &probe->route.source, &connection)
	             : fstat(probe->fd, &file) == 0
	                     ? diag_find_peer((uint32_t)file.st_ino, &connection.inode)
	                     : -errno;
	*inode = connection.state != CONNECTION_LISTENER ? connection.inode : 0;
	return result < 0 || *inode != 0 ||
	       poll(&(struct pollfd){.fd = probe->fd, .events = POLLIN}, 1, 0) > 0;
}

static void identify(struct probe *probe) {
	uint32_t inode = 0;
	if (!find_server_end(probe, &inode)) {
		look_again(probe);
	} else if (probe->spec.accepted_by_it(probe->spec.data, inode)) {
		ask(probe);
	} else {
		hang_up(probe);
		probe->stage = STAGE_RETRYING;
		probe->retry_us = usec_min(probe->retry_us + USEC_PER_MS, RETRY_LAST_US);
		set_timer(probe, probe->retry_us);
	}
}

static void on_connected(struct probe *probe) {
	int code = abs(socket_get(probe->fd, SOL_SOCKET, SO_ERROR));
	const struct listener *own = own_listener(probe);
	socket_address(probe->fd, &probe->route.source);
	/* With nobody on the port, the kernel can connect a socket to itself. */
	if (code == ECONNREFUSED || (code == 0 && inet_is_ip(&probe->route.target) &&
	                             address_equal(&probe->route.source, &probe->route.target))) {
		connect_failed(probe, ECONNREFUSED);
	} else if (code != 0) {
		on_reset(probe, code);
	} else if (probe->spec.accepted_by_it != nullptr && own != nullptr &&
	           own->private == nullptr && listener_is_shared(own)) {
		ev_io_stop(probe->listeners->loop, &probe->io);
		probe->stage = STAGE_IDENTIFYING;
		probe->pause_us = LOOK_FIRST_US / 4;
		look_again(probe);
	} else {
		ask(probe);
	}
}

static void on_http(struct probe *probe, const char *bytes, size_t size) {
	int status = http_check_read(&probe->answer, bytes, size);
	if (size == 0) {
		conclude(probe, "connection closed without an answer");
	} else if (status < 0) {
		conclude(probe, "the answer is not HTTP");
	} else if (status > 0) {
		if (status < 200 || status >= 400) {
			snprintf(probe->why, sizeof(probe->why), "HTTP status %d", status);
		}
		close_politely(probe);
	}
}

static void on_readable(struct probe *probe) {
	char bytes[4096];
	ssize_t size = recv(probe->fd, bytes, sizeof(bytes), 0);
	if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
		return;
	}
	if (probe->stage == STAGE_CLOSING) {
		if (size <= 0) {
			hang_up(probe);
			set_timer(probe, 0);
		}
	} else if (size < 0) {
		on_reset(probe, errno);
	} else if (probe->spec.kind == CHECK_HTTP) {
		on_http(probe, bytes, (size_t)size);
	} else {
		close_politely(probe);
	}
}

static void on_io(struct ev_loop *loop, ev_io *io, int events) {
	struct probe *probe = CONTAINER_OF(io, struct probe, io);
	if ((events & EV_ERROR) != 0) {
		fail(probe, ENOMEM);
		return;
	}
	switch (probe->stage) {
	case STAGE_LOOKING_UP:
		on_looked_up(probe);
		break;
	case STAGE_CONNECTING:
		on_connected(probe);
		break;
	case STAGE_SENDING:
		send_request(probe);
		break;
	case STAGE_IDENTIFYING:
	case STAGE_RETRYING:
		break;
	case STAGE_WAITING:
	case STAGE_CLOSING:
		on_readable(probe);
		break;
	}
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
	if (probe->stage == STAGE_CLOSING) {
		struct probe_spec spec = probe->spec;
		char why[sizeof(probe->why)];
		memcpy(why, probe->why, sizeof(why));
		probe_cancel(probe);
		spec.done(spec.data, why[0] != '\0' ? why : nullptr);
	} else if (probe->stage == STAGE_IDENTIFYING) {
		identify(probe);
	} else if (probe->stage == STAGE_RETRYING) {
		connect_to_own(probe, own_listener(probe));
	} else if (is_accepted(probe)) {
		close_politely(probe);
	} else {
		look_again(probe);
	}
}

static int connect_to_text(struct probe *probe, const char *text, struct error *error) {
	struct address address;
	int result = address_parse(text, probe->spec.folder, false, &address, error);
	if (result == -EWOULDBLOCK) {
		probe->fd = lookup_start(text);
		if (probe->fd < 0) {
			return error_system(error, -probe->fd, "cannot look up the probe's host");
		}
		wait_for(probe, STAGE_LOOKING_UP, EV_READ);
		return 0;
	}
	if (result < 0) {
		/* The parser's own words would show what a variable holds. */
		return error_set(error, -result,
		                 "the probe's address is not HOST:PORT or a socket's path");
	}
	connect_to(probe, &address);
	return 0;
}

static int begin(struct probe *probe, struct error *error) {
	const struct probe_spec *spec = &probe->spec;
	if (spec->kind == CHECK_TCP) {
		return connect_to_text(probe, spec->target, error);
	}
	if (spec->kind == CHECK_HTTP) {
		[[gnu::cleanup(buf_finish)]] struct buf host = {0};
		int result = http_check_request(spec->target, spec->headers, &probe->request, &host,
		                                error);
		if (result < 0 || host.length > 0) {
			return result < 0 ? result : connect_to_text(probe, host.data, error);
		}
	}
	struct listener *first = registry_first(probe->listeners, spec->instance_id);
	while (first != nullptr && first->row->line < spec->line) {
		first = first->next;
	}
	if (first == nullptr && spec->relay_port == 0) {
		return error_set(error, ENOTCONN, "the probe needs a listener, and there is none");
	}
	connect_to_own(probe, first);
	return 0;
}

int probe_start(struct probe **probe, struct listeners *listeners, const struct probe_spec *spec,
                struct error *error) {
	struct probe *made = calloc(1, sizeof(*made));
	if (made == nullptr) {
		return error_no_memory(error);
	}
	made->listeners = listeners;
	made->spec = *spec;
	made->fd = -1;
	ev_init(&made->io, on_io);
	ev_init(&made->timer, on_timer);
	int result = begin(made, error);
	if (result < 0) {
		probe_cancel(made);
		return result;
	}
	*probe = made;
	return 0;
}

void probe_cancel(struct probe *probe) {
	if (probe != nullptr) {
		hang_up(probe);
		ev_timer_stop(probe->listeners->loop, &probe->timer);
		buf_finish(&probe->request);
		free(probe);
	}
}
