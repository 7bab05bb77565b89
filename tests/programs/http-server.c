/*
 * http-server [NAME]: a naive server with no SIGTERM handler, one thread and one connection a
 * request. It accepts on the sockets passed to it, or else binds $PORT on loopback, and answers
 * "NAME PID\n". A request for /slow/MS is answered after that many milliseconds.
 */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int FIRST_PASSED_FD = 3;
constexpr int LISTENERS_MAX = 8;
constexpr int REQUEST_MAX = 8192;

static int number_from(const char *variable) {
	const char *text = getenv(variable);

	return text != nullptr ? (int)strtol(text, nullptr, 10) : 0;
}

static int bind_port(int port) {
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0) {
		perror("http-server: cannot listen");
		exit(1);
	}
	return fd;
}

/* Whether `request` holds its head, and as much body as that announces. */
static int is_whole(const char *request) {
	const char *end = strstr(request, "\r\n\r\n");
	const char *length = strcasestr(request, "\nContent-Length:");

	return end != nullptr && (length == nullptr ||
	                          strlen(end + 4) >= strtoul(strchr(length, ':') + 1, nullptr, 10));
}

static void answer(int client, const char *name) {
	char request[REQUEST_MAX] = "";
	char body[256];
	size_t size = 0;

	while (!is_whole(request)) {
		ssize_t got = read(client, request + size, sizeof(request) - 1 - size);

		if (got <= 0) {
			return;
		}
		size += got;
	}
	const char *slow = strstr(request, " /slow/");
	if (slow != nullptr) {
		poll(nullptr, 0, (int)strtol(slow + strlen(" /slow/"), nullptr, 10));
	}
	int length = snprintf(body, sizeof(body), "%.200s %d\n", name, getpid());
	dprintf(client, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
	        length, body);
}

int main(int argc, char **argv) {
	struct pollfd listeners[LISTENERS_MAX];
	int count = number_from("LISTEN_PID") == getpid() ? number_from("LISTEN_FDS") : 0;

	if (count > LISTENERS_MAX || (count <= 0 && number_from("PORT") == 0)) {
		fprintf(stderr, "http-server: needs $PORT or 1 to %d sockets\n", LISTENERS_MAX);
		return 1;
	}
	for (int i = 0; i < count; i++) {
		listeners[i] = (struct pollfd){.fd = FIRST_PASSED_FD + i, .events = POLLIN};
	}
	if (count <= 0) {
		listeners[0] =
			(struct pollfd){.fd = bind_port(number_from("PORT")), .events = POLLIN};
		count = 1;
	}
	signal(SIGPIPE, SIG_IGN);
	while (poll(listeners, count, -1) > 0) {
		for (int i = 0; i < count; i++) {
			int client = listeners[i].revents
			                     ? accept(listeners[i].fd, nullptr, nullptr)
			                     : -1;

			if (client >= 0) {
				answer(client, argc > 1 ? argv[1] : "hello");
				close(client);
			}
		}
	}
	return 1;
}
