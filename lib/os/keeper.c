#include "os/keeper.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "os/fd.h"
#include "os/fdstore.h"
#include "os/tree.h"
#include "os/unix.h"

#define KEEPER_NAME "lastcall-keeper"
constexpr int BATCH_MAX = 250;
constexpr int ANSWER_WITHIN_S = 10;
constexpr int RETRY_MS = 100;

/* Descriptors in rising order, and their numbers. */
struct batch {
	int connection;
	size_t count;
	int numbers[BATCH_MAX];
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(BATCH_MAX * sizeof(int))];
	} control;
};

struct keeper {
	struct keeper_spec spec;
	uint64_t token;
	pid_t supervisor;
	int socket;
};

struct keeper_name {
	char text[sizeof(KEEPER_NAME) + 20];
};

/* An abstract name needs no room on a disk, and goes away with the keeper. */
static struct keeper_name name_for(uint64_t token) {
	struct keeper_name name;
	snprintf(name.text, sizeof(name.text), "@" KEEPER_NAME "/%016llx",
	         (unsigned long long)token);
	return name;
}

static bool peer_is_us(int connection) {
	return unix_peer(connection).uid == geteuid();
}

static bool is_stored(int fd) {
	return fd >= STORED_FD_MIN && fcntl(fd, F_GETFD) == 0;
}

static void send_batch(struct batch *batch) {
	size_t size = batch->count * sizeof(int);
	batch->control.header = (struct cmsghdr){
		.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(&batch->control.header), batch->numbers, size);
	struct msghdr message = {
		.msg_iov = &(struct iovec){batch->numbers, size},
		.msg_iovlen = 1,
		.msg_control = &batch->control,
		.msg_controllen = CMSG_SPACE(size),
	};
	if (size > 0) {
		sendmsg(batch->connection, &message, MSG_NOSIGNAL);
	}
	batch->count = 0;
}

static void add_to_batch(void *data, int fd, int folder_fd) {
	struct batch *batch = data;
	if (is_stored(fd)) {
		batch->numbers[batch->count++] = fd;
	}
	if (batch->count == BATCH_MAX) {
		send_batch(batch);
	}
}

static void hand_over(const struct keeper *keeper) {
	[[gnu::cleanup(fd_close)]] int connection =
		accept4(keeper->socket, nullptr, nullptr, SOCK_CLOEXEC);
	if (connection >= 0 && peer_is_us(connection)) {
		struct batch batch = {.connection = connection};
		for_each_number_in("/proc/self/fd", add_to_batch, &batch);
		send_batch(&batch);
		shutdown(connection, SHUT_WR);
		recv(connection, &batch.count, 1, 0);
	}
}

static void close_unless_kept(void *data, int fd, int folder_fd) {
	const struct keeper *keeper = data;
	if (!is_stored(fd) && fd != folder_fd && fd != keeper->socket &&
	    fd != keeper->spec.state_folder) {
		close(fd);
	}
}

static void spill(void *data, int fd, int folder_fd) {
	if (is_stored(fd)) {
		fdstore_spill_pipe(fd, ((const struct keeper *)data)->spec.state_folder);
	}
}

static void take_name(char **argv) {
	prctl(PR_SET_NAME, KEEPER_NAME);
	size_t room = 0;
	for (char **word = argv; *word == argv[0] + room; word++) {
		room += strlen(*word) + 1;
	}
	memset(argv[0], 0, room);
	snprintf(argv[0], room, KEEPER_NAME);
}

static char *heap_start;

__attribute__((constructor)) static void note_heap_start(void) {
	heap_start = sbrk(0);
}

/* Or it would be left with the old copy of every page that the supervisor writes to. */
static void drop_heap(void) {
	char *first_page = heap_start + -(uintptr_t)heap_start % (uintptr_t)getpagesize();
	char *end = sbrk(0);
	if (end > first_page) {
		madvise(first_page, (size_t)(end - first_page), MADV_DONTNEED);
	}
}

static void outlive_supervisor(const struct keeper *keeper) {
	sigset_t wake;
	sigemptyset(&wake);
	sigaddset(&wake, SIGUSR2);
	prctl(PR_SET_PDEATHSIG, SIGUSR2);
	while (getppid() == keeper->supervisor) {
		sigwaitinfo(&wake, nullptr);
	}
}

static bool in_office(const struct keeper *keeper) {
	return __atomic_load_n(keeper->spec.token, __ATOMIC_ACQUIRE) == keeper->token;
}

_Noreturn static void keep(struct keeper *keeper) {
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, nullptr);
	setsid();
	take_name(keeper->spec.argv);
	drop_heap();
	outlive_supervisor(keeper);
	/* Children that have yet to exec keep the old table, and with it the state's lock. */
	syscall(SYS_close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE);
	close(STDIN_FILENO); /* room to list the rest in, even if the table was full */
	for_each_number_in("/proc/self/fd", close_unless_kept, keeper);
	while (in_office(keeper)) {
		[[gnu::cleanup(fd_close)]] int survivor =
			keeper->spec.open_survivor(keeper->spec.data);
		struct pollfd events[] = {{keeper->socket, POLLIN, 0}, {survivor, POLLIN, 0}};
		bool last = survivor == -ESRCH;
		poll(events, COUNT_OF(events), last ? 0 : survivor < 0 ? RETRY_MS : -1);
		if (events[0].revents != 0) {
			hand_over(keeper);
		} else if (last) {
			for_each_number_in("/proc/self/fd", spill, keeper);
			break;
		}
	}
	_exit(0);
}

pid_t keeper_start(const struct keeper_spec *spec, int *socket_fd, struct error *error) {
	struct keeper keeper = {.spec = *spec, .supervisor = getpid()};
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	keeper.socket = fd;
	if (fd < 0 || getrandom(&keeper.token, sizeof(keeper.token), GRND_INSECURE) < 0 ||
	    unix_bind(fd, name_for(keeper.token).text) < 0 || listen(fd, 8) < 0) {
		return error_system(error, errno, "cannot make the keeper's socket");
	}
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, nullptr, nullptr, nullptr,
	                           nullptr);
	if (pid < 0) {
		return error_system(error, errno, "cannot start the keeper");
	}
	if (pid == 0) {
		keep(&keeper);
	}
	__atomic_store_n(spec->token, keeper.token, __ATOMIC_RELEASE);
	*socket_fd = fd_take(&fd);
	return pid;
}

/* They arrive at the lowest free numbers, so moving the last one first overwrites none. */
static int place_batch(const struct batch *batch) {
	int arrived[BATCH_MAX];
	memcpy(arrived, CMSG_DATA(&batch->control.header), batch->count * sizeof(int));
	for (size_t i = batch->count; i-- > 0;) {
		int number = batch->numbers[i];
		if (arrived[i] != number) {
			int moved = fcntl(arrived[i], F_DUPFD, number);
			close(arrived[i]);
			if (moved != number) {
				return -EMFILE;
			}
		}
		fdstore_inherit(number);
	}
	return 0;
}

static int receive_all(int connection) {
	for (;;) {
		struct batch batch;
		struct msghdr message = {
			.msg_iov = &(struct iovec){batch.numbers, sizeof(batch.numbers)},
			.msg_iovlen = 1,
			.msg_control = &batch.control,
			.msg_controllen = sizeof(batch.control),
		};
		ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message, 0));
		if (size <= 0) {
			/* A keeper that was just ending resets the connection. */
			return size == 0 || errno == ECONNRESET ? 0 : -errno;
		}
		batch.count = (size_t)size / sizeof(int);
		int result = (message.msg_flags & MSG_CTRUNC) != 0 ? -EMFILE : place_batch(&batch);
		if (result < 0) {
			return result;
		}
	}
}

int keeper_collect(uint64_t token, int *connection, struct error *error) {
	struct timeval patience = {.tv_sec = ANSWER_WITHIN_S};
	*connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int result = 0;
	if (*connection < 0 ||
	    setsockopt(*connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(*connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    unix_connect(*connection, name_for(token).text) < 0) {
		result = errno == ECONNREFUSED ? 0 : -errno;
	} else if (peer_is_us(*connection)) {
		result = receive_all(*connection);
	}
	return result < 0 ? error_system(error, -result, "cannot take over from the keeper") : 0;
}
