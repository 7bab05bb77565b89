/*
 * bare-relay FRONT BACK copy|splice: only the kernel's part of relaying between two loopback ports.
 * It parses nothing, blocks in its sends, and closes both sides when either ends.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

constexpr int BATCH_BYTES = 1 << 20;
constexpr int FD_LIMIT = 65536;

static int peers[FD_LIMIT];
static int ends[2];

static struct sockaddr_in loopback(const char *port) {
	return (struct sockaddr_in){.sin_family = AF_INET,
	                            .sin_port = htons((uint16_t)strtol(port, nullptr, 10)),
	                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int tcp_socket(void) {
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	return fd;
}

static void watch(int epoll, int fd, int peer) {
	peers[fd % FD_LIMIT] = peer;
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

static bool pass(int fd, bool splicing) {
	static char bytes[65536];
	ssize_t got = splicing ? splice(fd, nullptr, ends[1], nullptr, BATCH_BYTES, 0)
	                       : recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	if (got > 0 && (splicing ? splice(ends[0], nullptr, peers[fd], nullptr, (size_t)got, 0)
	                         : send(peers[fd], bytes, (size_t)got, 0)) < got) {
		close(ends[0]);
		close(ends[1]);
		(void)!pipe(ends);
		fcntl(ends[0], F_SETPIPE_SZ, BATCH_BYTES);
		return false;
	}
	return got > 0;
}

int main(int argc, char **argv) {
	if (argc != 4 || pipe(ends) < 0) {
		return 2;
	}
	fcntl(ends[0], F_SETPIPE_SZ, BATCH_BYTES);
	signal(SIGPIPE, SIG_IGN);
	struct sockaddr_in front = loopback(argv[1]);
	struct sockaddr_in back = loopback(argv[2]);
	bool splicing = strcmp(argv[3], "splice") == 0;
	int epoll = epoll_create1(0);
	int listener = tcp_socket();
	if (bind(listener, (struct sockaddr *)&front, sizeof(front)) < 0 ||
	    listen(listener, SOMAXCONN) < 0) {
		return 1;
	}
	watch(epoll, listener, listener);
	for (;;) {
		struct epoll_event events[256];
		int count = epoll_wait(epoll, events, 256, -1);
		bool waiting = false;
		for (int i = 0; i < count; i++) {
			int fd = events[i].data.fd;
			waiting |= fd == listener;
			if (fd != listener && peers[fd] != 0 && !pass(fd, splicing)) {
				close(fd);
				close(peers[fd]);
				peers[peers[fd]] = 0;
				peers[fd] = 0;
			}
		}
		/* Last, as it reuses descriptors that the events above may name. */
		int client = waiting ? accept(listener, nullptr, nullptr) : -1;
		int server = client >= 0 ? tcp_socket() : -1;
		if (server >= 0 && connect(server, (struct sockaddr *)&back, sizeof(back)) == 0) {
			watch(epoll, client, server);
			watch(epoll, server, client);
		}
	}
}
