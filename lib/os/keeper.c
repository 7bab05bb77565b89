#include "os/keeper.h"

#include <fcntl.h>
#include <limits.h>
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
#include "os/lock_socket.h"
#include "os/thread.h"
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

/* Returns whether the next supervisor has released us. */
static bool hand_over(int socket) {
	[[gnu::cleanup(fd_close)]] int connection = accept4(socket, nullptr, nullptr, SOCK_CLOEXEC);
	if (connection < 0 || !peer_is_us(connection)) {
		return false;
	}
	struct batch batch = {.connection = connection};
	for_each_number_in("/proc/self/fd", add_to_batch, &batch);
	send_batch(&batch);
	shutdown(connection, SHUT_WR);
	return recv(connection, &batch.count, 1, 0) == 1;
}

static void close_unless_kept(void *data, int fd, int folder_fd) {
	const struct keeper *keeper = data;
	bool stored =
		is_stored(fd) && fd != keeper->spec.not_kept[0] && fd != keeper->spec.not_kept[1];
	if (!stored && fd != folder_fd && fd != keeper->socket && fd != keeper->spec.state_folder) {
		close(fd);
	}
}

static void spill(void *data, int fd, int folder_fd) {
	if (is_stored(fd)) {
		fdstore_spill_pipe(fd, ((const struct keeper *)data)->spec.state_folder);
	}
}

static size_t room_for_name(char **argv) {
	size_t room = 0;
	for (char **word = argv; *word == argv[0] + room; word++) {
		room += strlen(*word) + 1;
	}
	return room;
}

static char *heap_start;

[[gnu::constructor]] static void note_heap_start(void) {
	heap_start = sbrk(0);
}

/* What the keeper does before it sleeps, worked out beforehand. */
struct prelude {
	sigset_t all, wake;
	size_t name_room;
	char *heap, *heap_end;
};

static struct prelude prelude_for(char **argv) {
	struct prelude prelude = {
		.name_room = room_for_name(argv),
		.heap = heap_start + -(uintptr_t)heap_start % (uintptr_t)getpagesize(),
		.heap_end = sbrk(0),
	};
	sigfillset(&prelude.all);
	sigemptyset(&prelude.wake);
	sigaddset(&prelude.wake, SIGUSR2);
	return prelude;
}

/* It makes only system calls: each function of libc that it ran would map 64 KiB more of that. */
static void outlive_supervisor(const struct keeper *keeper, const struct prelude *prelude) {
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &prelude->all, nullptr, NSIG / CHAR_BIT);
	syscall(SYS_setsid);
	syscall(SYS_prctl, PR_SET_NAME, KEEPER_NAME);
	for (size_t i = 0; i < prelude->name_room; i++) {
		bool named = i < strlen(KEEPER_NAME) && i + 1 < prelude->name_room;
		keeper->spec.argv[0][i] = named ? KEEPER_NAME[i] : '\0';
	}
	/* Or it would be left with the old copy of every page that the supervisor writes to. */
	if (prelude->heap_end > prelude->heap) {
		syscall(SYS_madvise, prelude->heap, prelude->heap_end - prelude->heap,
		        MADV_DONTNEED);
	}
	syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGUSR2);
	while (syscall(SYS_getppid) == keeper->supervisor) {
		syscall(SYS_rt_sigtimedwait, &prelude->wake, nullptr, nullptr, NSIG / CHAR_BIT);
	}
}

static bool is_current(const struct keeper *keeper) {
	return __atomic_load_n(keeper->spec.token, __ATOMIC_ACQUIRE) == keeper->token;
}

[[noreturn]] static void keep(struct keeper *keeper) {
	/* Children that have yet to exec keep the old table, and with it the state's lock. */
	syscall(SYS_close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE);
	close(STDIN_FILENO); /* room to list the rest in, even if the table was full */
	for_each_number_in("/proc/self/fd", close_unless_kept, keeper);
	while (is_current(keeper)) {
		[[gnu::cleanup(fd_close)]] int survivor =
			keeper->spec.open_survivor(keeper->spec.data);
		struct pollfd events[] = {{keeper->socket, POLLIN, 0},
		                          {keeper->spec.lock_socket, POLLIN, 0},
		                          {survivor, POLLIN, 0}};
		bool last = survivor == -ESRCH;
		poll(events, COUNT_OF(events), last ? 0 : survivor < 0 ? RETRY_MS : -1);
		if (events[0].revents != 0 || events[1].revents != 0) {
			if (hand_over(events[events[0].revents == 0].fd)) {
				break;
			}
		} else if (last) {
			for_each_number_in("/proc/self/fd", spill, keeper);
			break;
		}
	}
	_exit(0);
}

/* Early in a boot, only the first does not wait. gVisor has only the second. */
static bool make_token(uint64_t *token) {
	return getrandom(token, sizeof(*token), GRND_INSECURE) > 0 ||
	       getrandom(token, sizeof(*token), 0) > 0;
}

pid_t keeper_start(const struct keeper_spec *spec, int *socket_fd, struct error *error) {
	struct keeper keeper = {.spec = *spec, .supervisor = getpid()};
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	keeper.socket = fd;
	if (fd < 0 || !make_token(&keeper.token) ||
	    unix_bind(fd, name_for(keeper.token).text) < 0 || listen(fd, 8) < 0) {
		return error_system(error, errno, "cannot make the keeper's socket");
	}
	struct prelude prelude = prelude_for(spec->argv);
	stack_trim();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, nullptr, nullptr, nullptr,
	                           nullptr);
	if (pid < 0) {
		return error_system(error, errno, "cannot start the keeper");
	}
	if (pid == 0) {
		outlive_supervisor(&keeper, &prelude);
		keep(&keeper);
	}
	__atomic_store_n(spec->token, keeper.token, __ATOMIC_RELEASE);
	*socket_fd = fd_take(&fd);
	return pid;
}

int keeper_connect(uint64_t token) {
	struct timeval timeout = {.tv_sec = ANSWER_WITHIN_S};
	[[gnu::cleanup(fd_close)]] int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    unix_connect(fd, name_for(token).text) < 0) {
		return -errno;
	}
	return peer_is_us(fd) ? fd_take(&fd) : -ECONNREFUSED;
}

/*
 * Gives each its old number. They arrive at the lowest free ones, so moving the last one first
 * overwrites none. One that our limit has no room for is lost, as if with the keeper.
 */
static void renumber(const struct batch *batch) {
	int arrived[BATCH_MAX];
	size_t size = batch->control.header.cmsg_len;
	size_t count = size > CMSG_LEN(0) ? (size - CMSG_LEN(0)) / sizeof(int) : 0;
	memcpy(arrived, CMSG_DATA(&batch->control.header), count * sizeof(int));
	for (size_t i = count; i-- > 0;) {
		int fd = arrived[i];
		if (fd != batch->numbers[i]) {
			fd = fcntl(arrived[i], F_DUPFD, batch->numbers[i]);
			close(arrived[i]);
		}
		if (fd == batch->numbers[i]) {
			fdstore_inherit(fd);
		} else {
			fd_close(&fd);
		}
	}
}

int keeper_collect(int connection) {
	struct timeval timeout = {.tv_sec = ANSWER_WITHIN_S};
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	for (;;) {
		struct batch batch = {};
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
		if (size == sizeof(LOCK_SOCKET_BUSY)) {
			return -EBUSY;
		}
		renumber(&batch);
	}
}

void keeper_release(int *connection) {
	if (*connection >= 0) {
		send(*connection, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	}
	fd_close(connection);
}
