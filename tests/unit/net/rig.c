#include "unit/net/rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "net/inet.h"
#include "net/port.h"
#include "os/fdstore.h"

constexpr int FD_LIMIT = 700;
constexpr int TIMEOUT_MS = 10000;

struct rig rig;
struct faults faults;

static void count_call(void) {
	if (faults.calls_to_live > 0 && --faults.calls_to_live == 0) {
		kill((pid_t)syscall(SYS_getpid), SIGKILL);
	}
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define WRAP(name, parameters, arguments, fails, code)                                             \
	int __real_##name parameters;                                                              \
	int __wrap_##name parameters;                                                              \
	int __wrap_##name parameters {                                                             \
		if (fails) {                                                                       \
			errno = code;                                                              \
			return -1;                                                                 \
		}                                                                                  \
		count_call();                                                                      \
		int result = __real_##name arguments;                                              \
		count_call();                                                                      \
		return result;                                                                     \
	}

WRAP(setsockopt, (int fd, int level, int option, const void *value, socklen_t size),
     (fd, level, option, value, size), level == SOL_SOCKET && option == faults.socket_option,
     ENOPROTOOPT)
WRAP(socket, (int family, int type, int protocol), (family, type, protocol),
     (family == AF_NETLINK && faults.no_sock_diag) || (family == AF_INET6 && faults.no_ipv6),
     EAFNOSUPPORT)
WRAP(listen, (int fd, int backlog), (fd, backlog), false, 0)
WRAP(shutdown, (int fd, int how), (fd, how), false, 0)
WRAP(rename, (const char *from, const char *to), (from, to), false, 0)
WRAP(unlink, (const char *path), (path), false, 0)
// NOLINTEND(bugprone-macro-parentheses)

uint32_t random_below(uint32_t limit) {
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(state >> 33) % limit;
}

static bool never(void *data, uint16_t port) {
	return false;
}

bool has_ipv6(void) {
	struct address address = inet_v6(&in6addr_loopback, 0);
	int fd = stream_socket(&address);
	bool works = fd >= 0 && bind(fd, &address.any, address.length) == 0;
	close(fd);
	return works;
}

struct address address_of(const char *host, uint16_t port) {
	char text[128];
	snprintf(text, sizeof(text), strchr(host, '/') != nullptr ? "%s" : "%s:%u", host, port);
	struct address address;
	CHECK_NUMBER(address_parse(text, rig.folder, false, &address, &rig.error), 0);
	return address;
}

uint16_t rig_port(void) {
	int port = port_pick(never, nullptr, &rig.error);
	CHECK(port > 0);
	return (uint16_t)port;
}

static bool is_stored(int fd) {
	return fcntl(fd, F_GETFD) == 0;
}

int stored_sockets(void) {
	int count = 0;
	for (int fd = STORED_FD_MIN; fd < FD_LIMIT; fd++) {
		struct stat file;
		count += is_stored(fd) && fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode);
	}
	return count;
}

void rig_recover(void) {
	for (int fd = STORED_FD_MIN; fd < FD_LIMIT; fd++) {
		if (is_stored(fd)) {
			fdstore_inherit(fd);
		}
	}
	rig.loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
	CHECK_NUMBER(listeners_create(&rig.listeners, rig.loop, rig.state_folder, &rig.error), 0);
	fdstore_close_unclaimed();
}

void rig_crash(void) {
	listeners_destroy(rig.listeners);
	ev_loop_destroy(rig.loop);
}

void rig_start(const char *host) {
	signal(SIGPIPE, SIG_IGN);
	rig = (struct rig){.folder = "/tmp/lastcall-net-XXXXXX"};
	CHECK(mkdtemp(rig.folder) != nullptr);
	rig.state_folder = open(rig.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	rig.addresses[0] = address_of(host, rig_port());
	rig.service = (struct service_config){.instances = 1,
	                                      .listen = rig.addresses,
	                                      .listen_count = 1,
	                                      .shared = &service_shared_none};
	rig_recover();
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk) {
	return remove(path);
}

void rig_finish(void) {
	rig_crash();
	faults = (struct faults){0};
	for (int fd = 3; fd < FD_LIMIT; fd++) {
		close(fd);
	}
	CHECK_NUMBER(nftw(rig.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int try_open(uint32_t instance_id) {
	return listeners_open(rig.listeners, instance_id, &rig.service, (uid_t)-1, (gid_t)-1,
	                      &rig.error);
}

int fd_of(uint32_t instance_id) {
	int fds[SERVICE_LISTEN_MAX];
	return listeners_fds(rig.listeners, instance_id, fds) > 0 ? fds[0] : NOBODY;
}

void listen_state(uint32_t instance_id, enum listen_state listen_state) {
	if (listen_state == LISTEN_STANDBY ||
	    (listen_state == LISTEN_SERVING && fd_of(instance_id) == NOBODY)) {
		CHECK_TEXT(try_open(instance_id) == 0 ? "" : rig.error.text, "");
	}
	listeners_set_state(rig.listeners, instance_id, listen_state);
	listeners_commit(rig.listeners);
}

int dial(const struct address *address) {
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval timeout = {.tv_sec = TIMEOUT_MS / 1000};
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, &address->any, address->length) == 0) {
		return fd;
	}
	CHECK(errno == ECONNREFUSED || errno == ENOENT);
	close(fd);
	return -1;
}

int accept_anywhere(int *connection) {
	struct pollfd queues[FD_LIMIT];
	nfds_t count = 0;
	for (int fd = STORED_FD_MIN, gap = 0; fd < FD_LIMIT && gap < 100; fd++, gap++) {
		if (is_stored(fd) && socket_get(fd, SOL_SOCKET, SO_ACCEPTCONN) == 1) {
			queues[count] = (struct pollfd){.fd = fd, .events = POLLRDHUP};
			if (poll(&queues[count], 1, 0) == 0) {
				queues[count++].events = POLLIN;
			}
			gap = 0;
		}
	}
	CHECK(poll(queues, count, TIMEOUT_MS) > 0);
	size_t ready = 0;
	while (ready + 1 < count && queues[ready].revents == 0) {
		ready++;
	}
	*connection = accept4(queues[ready].fd, nullptr, nullptr, SOCK_CLOEXEC);
	CHECK(*connection >= 0);
	return queues[ready].fd;
}

int landing(const struct address *address) {
	int client = dial(address);
	if (client < 0) {
		return REFUSED;
	}
	int connection = -1;
	int listener = accept_anywhere(&connection);
	close(connection);
	close(client);
	return listener;
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events) {
}

bool run_until(const bool *flag, double seconds) {
	ev_timer timer;
	ev_now_update(rig.loop);
	ev_timer_init(&timer, on_timeout, seconds, 0);
	ev_timer_start(rig.loop, &timer);
	while (!*flag && ev_is_active(&timer)) {
		ev_run(rig.loop, EVRUN_ONCE);
		listeners_commit(rig.listeners);
	}
	ev_timer_stop(rig.loop, &timer);
	return *flag;
}
