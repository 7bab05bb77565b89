/*
 * leaky-server: a keep-alive HTTP server on $PORT, if that is set, which answers with its pid. It
 * has no SIGTERM handler.
 *
 *   -b MB  it fills this much memory before it listens
 *   -f N   then it forks this many idle children, which share that memory
 *   -r MB  it leaks this much a second
 *   -u MB  until it has leaked this much
 *   -g FILE  but only while FILE exists
 */
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

constexpr int CONNECTIONS_MAX = 64;
constexpr int TICK_MS = 20;

static struct pollfd fds[CONNECTIONS_MAX];
static struct {
	char text[1024];
	size_t length;
} requests[CONNECTIONS_MAX];

static void fill(long megabytes) {
	if (megabytes > 0 &&
	    mmap(nullptr, (size_t)megabytes << 20, PROT_READ | PROT_WRITE,
	         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED) {
		exit(1);
	}
}

static long now_ms(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int listen_on(const char *port) {
	struct sockaddr_in address = {.sin_family = AF_INET,
	                              .sin_port = htons(strtol(port, nullptr, 10)),
	                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 64) < 0) {
		exit(1);
	}
	return fd;
}

static void serve(int i) {
	char *text = requests[i].text;
	size_t *length = &requests[i].length;
	ssize_t got = read(fds[i].fd, text + *length, sizeof(requests[i].text) - 1 - *length);
	if (got <= 0) {
		close(fds[i].fd);
		fds[i].fd = -1;
		*length = 0;
		return;
	}
	text[ *length += (size_t)got] = '\0';
	const char *end = strstr(text, "\r\n\r\n"), *size = strcasestr(text, "content-length:");
	if (end != nullptr &&
	    strlen(end + 4) >=
	            (size != nullptr ? strtoul(strchr(size, ':') + 1, nullptr, 10) : 0)) {
		dprintf(fds[i].fd, "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n%10d", getpid());
		*length = 0;
	}
}

static void take_turn(void) {
	poll(fds, CONNECTIONS_MAX, TICK_MS);
	for (int i = 1; i < CONNECTIONS_MAX; i++) {
		if (fds[i].fd >= 0 && fds[i].revents != 0) {
			serve(i);
		} else if (fds[i].fd < 0 && fds[0].revents != 0) {
			fds[i].fd = accept(fds[0].fd, nullptr, nullptr);
			fds[0].revents = 0;
		}
	}
}

int main(int argc, char **argv) {
	long base = 0, children = 0, rate = 0, most = 1024;
	const char *gate = "/";
	for (int option; (option = getopt(argc, argv, "b:f:r:u:g:")) != -1;) {
		long *number = option == 'b'   ? &base
		               : option == 'f' ? &children
		               : option == 'r' ? &rate
		                               : &most;
		if (option == 'g') {
			gate = optarg;
		} else {
			*number = strtol(optarg, nullptr, 10);
		}
	}
	fill(base);
	for (; children > 0; children--) {
		if (fork() == 0) {
			return pause();
		}
	}
	for (int i = 0; i < CONNECTIONS_MAX; i++) {
		fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
	}
	const char *port = getenv("PORT");
	fds[0].fd = port != nullptr ? listen_on(port) : -1;
	for (long leaked = 0, leaking_ms = 0;;) {
		long before_ms = now_ms();
		take_turn();
		leaking_ms += access(gate, F_OK) == 0 ? now_ms() - before_ms : 0;
		long due = leaking_ms * rate / 1000 < most ? leaking_ms * rate / 1000 : most;
		fill(due - leaked);
		leaked = due;
	}
}
