#include "relay/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/inet.h"
#include "os/loop.h"
#include "relay/complaint.h"
#include "relay/connection.h"

constexpr int ACCEPTS_PER_TURN = 64;
/* The loop's own descriptors, the pipe for splicing, and a few that may have been inherited. */
constexpr int SPARE_FILES = 8;
/* Time for the supervisor to see that the backend has died, before its queue is given 502s. */
constexpr usec_t BACKEND_DOWN_PAUSE_US = 1000 * USEC_PER_MS;
constexpr usec_t SHORTAGE_PAUSE_US = 100 * USEC_PER_MS;

struct relay {
	struct connections connections;
	size_t max_connections;
	struct relay_listener listeners[SERVICE_LISTEN_MAX];
	int listener_count;
	uint32_t accepting; /* a bit for each listener */
	ev_timer pause, deadline;
	ev_signal drain, wake, stop;
};

static void complain(const char *what, int code) {
	static struct rate_limit limit = {.interval_us = 60 * USEC_PER_SEC, .burst = 1};
	complain_limited(&limit, "%s: %s", what, strerror(code));
}

static void update_accepting(struct relay *relay) {
	struct connections *connections = &relay->connections;
	bool able = !connections->stopping && !ev_is_active(&relay->pause) &&
	            connections->count < relay->max_connections;
	uint32_t wanted = able ? ~connections->memory->paused : 0;
	if (wanted == relay->accepting) {
		return;
	}
	relay->accepting = wanted;
	for (int i = 0; i < relay->listener_count; i++) {
		ev_io *io = &relay->listeners[i].io;
		if ((wanted >> i & 1) != 0 && io->fd >= 0) {
			ev_io_start(connections->loop, io);
		} else {
			ev_io_stop(connections->loop, io);
		}
	}
}

static void pause_accepting(struct relay *relay, usec_t after_us) {
	struct ev_loop *loop = relay->connections.loop;
	timer_set(loop, &relay->pause, after_us);
	update_accepting(relay);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events) {
	update_accepting(CONTAINER_OF(timer, struct relay, pause));
}

static void on_backend_down(struct backend *backend) {
	pause_accepting(CONTAINER_OF(backend, struct relay, connections.backend),
	                BACKEND_DOWN_PAUSE_US);
}

static void on_connection_closed(struct connections *connections) {
	update_accepting(CONTAINER_OF(connections, struct relay, connections));
	if (connections->stopping && connections->count == 0) {
		ev_break(connections->loop, EVBREAK_ALL);
	}
}

/* Others have the listener too, so this is a plain close and never a shutdown. */
static void close_listener(struct ev_loop *loop, ev_io *listener) {
	if (listener->fd >= 0) {
		ev_io_stop(loop, listener);
		close(listener->fd);
		ev_io_set(listener, -1, EV_READ);
	}
}

/* Returns false if there is no use in asking again in this turn. */
static bool accept_one(struct relay *relay, ev_io *listener) {
	/* Accepting may begin by connecting to the backend, which should not be in vain. */
	struct pollfd waiting = {.fd = listener->fd, .events = POLLIN};
	if (poll(&waiting, 1, 0) == 0) {
		return false;
	}
	int result = waiting.revents & POLLHUP
	                     ? -EINVAL
	                     : connection_accept(&relay->connections,
	                                         CONTAINER_OF(listener, struct relay_listener, io));
	if (result == -EINVAL) {
		/* The supervisor has taken this listener out of service. */
		close_listener(relay->connections.loop, listener);
	} else if (result < 0 && result != -EAGAIN && result != -EINTR && result != -ECONNABORTED &&
	           result != -ECONNREFUSED) {
		complain("cannot take more connections for now", -result);
		pause_accepting(relay, SHORTAGE_PAUSE_US);
	} else if (relay->connections.count >= relay->max_connections) {
		complain("new clients must wait; raise the hard limit on files", EMFILE);
		update_accepting(relay);
	}
	return result == 0;
}

static void on_listener(struct ev_loop *loop, ev_io *listener, int events) {
	io_revive(loop, listener, events);
	struct relay *relay = listener->data;
	update_accepting(relay);
	for (int i = 0; i < ACCEPTS_PER_TURN && ev_is_active(listener); i++) {
		if (!accept_one(relay, listener)) {
			break;
		}
	}
}

static void on_drain(struct ev_loop *loop, ev_signal *watcher, int events) {
	CONTAINER_OF(watcher, struct relay, drain)->connections.draining = true;
}

static void on_wake(struct ev_loop *loop, ev_signal *watcher, int events) {
	update_accepting(CONTAINER_OF(watcher, struct relay, wake));
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events) {
	list_for_each_safe (link, &CONTAINER_OF(timer, struct relay, deadline)->connections.all) {
		connection_abort(CONTAINER_OF(link, struct connection, link));
	}
}

static void on_stop(struct ev_loop *loop, ev_signal *watcher, int events) {
	struct relay *relay = CONTAINER_OF(watcher, struct relay, stop);
	struct connections *connections = &relay->connections;
	if (!connections->stopping && connections->options->grace_us != USEC_NEVER) {
		timer_set(loop, &relay->deadline, connections->options->grace_us);
	}
	connections->draining = connections->stopping = true;
	for (int i = 0; i < relay->listener_count; i++) {
		close_listener(loop, &relay->listeners[i].io);
	}
	list_for_each_safe (link, &connections->all) {
		connection_stop(CONTAINER_OF(link, struct connection, link));
	}
	on_connection_closed(connections);
}

/* Each client is sure of a second descriptor, or all could end up waiting for one. */
static size_t raise_connection_limit(int listener_count) {
	struct rlimit limit = {0};
	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
		limit.rlim_cur = limit.rlim_max;
	}
	rlim_t used = FIRST_PASSED_FD + (rlim_t)listener_count + SPARE_FILES;
	return limit.rlim_cur > used + 2 ? (size_t)((limit.rlim_cur - used) / 2) : 1;
}

static int take_listeners(struct relay *relay, struct error *error) {
	for (int i = 0; i < relay->listener_count; i++) {
		int fd = FIRST_PASSED_FD + i;
		int type = 0;
		if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0 ||
		    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) < 0) {
			return error_system(error, errno, "cannot use descriptor %d as a listener",
			                    fd);
		}
		if (type != SOCK_STREAM) {
			return error_set(error, EINVAL, "descriptor %d is not a stream socket", fd);
		}
		/* Connections inherit it: the sender has chosen its packets already. */
		socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
		struct address address;
		struct relay_listener *listener = &relay->listeners[i];
		listener->local = socket_address(fd, &address) == 0 &&
		                  (!inet_is_ip(&address) || inet_is_loopback(&address));
		listener->bit = UINT32_C(1) << i;
		listener->port = relay->connections.options->ports[i];
		ev_io_init(&listener->io, on_listener, fd, EV_READ);
		listener->io.data = relay;
	}
	return 0;
}

/* A signal goes before the connections that became ready with it. */
static void watch_signal(struct ev_loop *loop, ev_signal *watcher, int number) {
	ev_signal_set(watcher, number);
	ev_set_priority(watcher, EV_MAXPRI);
	ev_signal_start(loop, watcher);
}

static int serve(struct relay *relay, struct error *error) {
	struct ev_loop *loop = loop_create(EVFLAG_SIGNALFD);
	if (loop == nullptr) {
		return error_system(error, errno, "cannot create the event loop");
	}
	relay->connections.loop = loop;
	list_init(&relay->connections.all);
	ev_init(&relay->pause, on_pause_over);
	ev_init(&relay->drain, on_drain);
	ev_init(&relay->deadline, on_deadline);
	ev_init(&relay->wake, on_wake);
	ev_init(&relay->stop, on_stop);
	watch_signal(loop, &relay->wake, SIGUSR2);
	watch_signal(loop, &relay->drain, SIGUSR1);
	watch_signal(loop, &relay->stop, SIGTERM);

	loop_silence(loop);

	update_accepting(relay);
	ev_run(loop, 0);
	ev_loop_destroy(loop);
	return 0;
}

int relay_run(const struct relay_options *options, struct error *error) {
	struct relay relay = {
		.connections =
			{
				.options = options,
				.memory = options->memory,
				.backend.went_down = on_backend_down,
				.speaks_http = options->mode == RELAY_HTTP,
				.one_closed = on_connection_closed,
			},
		.max_connections = raise_connection_limit(options->listener_count),
		.listener_count = options->listener_count,
	};
	options->memory->connections = 0;
	int result = take_listeners(&relay, error);
	return result < 0 ? result : serve(&relay, error);
}
