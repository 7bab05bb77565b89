#include "os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "os/fd.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_SESSION = 6,
	FIELD_FLAGS = 9,
	FIELD_THREADS = 20,
	FIELD_START = 22,
	FIELD_PENDING = 31,
	FIELD_EXIT = 52,
};
/* The kernel's PF_EXITING and PF_SIGNALED. */
constexpr int FLAGS_ENDING = 0x404;

/* Linux 6.15's PIDFD_GET_INFO, which older headers lack. */
struct exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};
#define GET_EXIT_INFO _IOWR(0xFF, 11, struct exit_info)
constexpr int INFO_HAS_EXIT = 8;

bool proc_usable(void) {
	static int usable = -1;
	if (usable < 0) {
		char self[16] = "";
		usable = readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
		         strtol(self, nullptr, 10) == getpid();
	}
	return usable;
}

uint32_t ticks_now(void) {
	struct timespec now;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return TICKS_OF(now);
}

char *process_own_path(void) {
	return (char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
}

static int read_proc(pid_t pid, const char *name, char *text, size_t size) {
	char path[48];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	if (!proc_usable()) {
		return -ENOSYS;
	}
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));
	if (length <= 0) {
		return length == 0 || errno == ENOENT ? -ESRCH : -errno;
	}
	text[length] = '\0';
	return 0;
}

/* With hidepid, /proc does not show even a process of our own user that is not dumpable. */
static int read_hidden(pid_t pid, struct process_facts *facts) {
	if (kill(pid, 0) < 0) {
		return -ESRCH;
	}
	siginfo_t info;
	[[gnu::cleanup(fd_close)]] int pidfd = process_pin(pid);
	bool child = waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
	*facts = (struct process_facts){.parent = child ? getpid() : 0,
	                                .zombie = pidfd >= 0 && process_has_exited(pidfd),
	                                .hidden = true};
	return pidfd == -ESRCH ? -ESRCH : 0;
}

int process_read(pid_t pid, struct process_facts *facts) {
	char text[1280];
	int result = read_proc(pid, "stat", text, sizeof(text));
	if (result == -ESRCH && pid > 0) {
		return read_hidden(pid, facts);
	}
	/* The name may hold any byte, so the fields are counted from its end. */
	char *at = result == 0 ? strrchr(text, ')') : nullptr;
	if (at == nullptr || strlen(at) < 4) {
		return result < 0 ? result : -EIO;
	}
	char state = at[2];
	at += 3;
	long long fields[FIELD_EXIT + 1];
	for (int field = FIELD_STATE + 1; field <= FIELD_EXIT; field++) {
		fields[field] = strtoll(at, &at, 10);
	}
	*facts = (struct process_facts){
		.parent = (pid_t)fields[FIELD_PARENT],
		.session = (pid_t)fields[FIELD_SESSION],
		.born = (uint32_t)fields[FIELD_START],
		/* The first thread may have left while others run. */
		.zombie = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1,
		.dying = (fields[FIELD_FLAGS] & FLAGS_ENDING) != 0 ||
	                 (fields[FIELD_PENDING] >> (SIGKILL - 1) & 1) != 0,
		.wait_status = (int)fields[FIELD_EXIT],
	};
	return 0;
}

int process_identify(struct process_id *id, pid_t pid) {
	struct process_facts facts;
	int result = process_read(pid, &facts);
	if (result == 0) {
		id->born_from = id->born_to = facts.born;
		__atomic_store_n(&id->pid, pid, __ATOMIC_RELEASE);
	}
	return result;
}

int process_look_up(const struct process_id *id, struct process_facts *facts) {
	int result = id->pid > 0 ? process_read(id->pid, facts) : -ESRCH;
	/* A stop must work with no descriptor to spare. */
	if (result == -EMFILE || result == -ENFILE) {
		result = read_hidden(id->pid, facts);
	}
	if (result == 0 && facts->hidden) {
		return process_marker(id->pid) != RLIM_INFINITY ? 0 : -ESRCH;
	}
	uint32_t span = id->born_to != 0 ? id->born_to - id->born_from : TICKS_PER_SEC;
	return result == 0 && facts->born != 0 && facts->born - id->born_from > span ? -ESRCH
	                                                                             : result;
}

bool process_find(const struct process_id *id, struct process_facts *facts) {
	return process_look_up(id, facts) == 0;
}

int process_pin(pid_t pid) {
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	return fd < 0 ? -errno : fd;
}

int process_open(const struct process_id *id, struct process_facts *facts) {
	int fd = id->pid > 0 ? process_pin(id->pid) : -ESRCH;
	int result = fd == -ESRCH ? fd : process_look_up(id, facts);
	if (result < 0) {
		fd_close(&fd);
		return result;
	}
	return fd;
}

bool process_has_exited(int pidfd) {
	return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

/* /proc shows 0 as the status to those who may not trace the process. */
static bool may_inspect(pid_t pid) {
	char path[48];
	char target[1];
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, target, sizeof(target)) >= 0 || errno == ENOENT;
}

int process_exit_status(int pidfd, pid_t pid) {
	struct process_facts facts;
	if (process_read(pid, &facts) == 0 && facts.zombie &&
	    (facts.wait_status != 0 || may_inspect(pid)) &&
	    syscall(SYS_pidfd_send_signal, pidfd, 0, nullptr, 0) == 0) {
		return facts.wait_status;
	}
	struct exit_info info = {.mask = INFO_HAS_EXIT};
	bool known = ioctl(pidfd, GET_EXIT_INFO, &info) == 0 && (info.mask & INFO_HAS_EXIT) != 0;
	return known ? info.wait_status : -1;
}

uint64_t process_marker(pid_t pid) {
	struct rlimit limit;
	if (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0) {
		return limit.rlim_cur;
	}
	/* Another user's limits are open to all in /proc. */
	static const char label[] = "Max file locks";
	char text[2048];
	if (errno == ESRCH || read_proc(pid, "limits", text, sizeof(text)) < 0) {
		return 0;
	}
	const char *line = strstr(text, label);
	uint64_t marker = line != nullptr ? strtoull(line + strlen(label), nullptr, 10) : 0;
	return marker != 0 ? marker : RLIM_INFINITY;
}

int process_signal(pid_t pid, int pidfd, int signal, int value) {
	static siginfo_t info = {.si_code = SI_QUEUE};
	if (info.si_pid == 0) {
		info.si_pid = getpid();
		info.si_uid = getuid();
	}
	info.si_signo = signal;
	info.si_value.sival_int = value;
	long result = pidfd >= 0 ? syscall(SYS_pidfd_send_signal, pidfd, signal, &info, 0)
	                         : syscall(SYS_rt_sigqueueinfo, pid, signal, &info);
	return result == 0 || (errno != ESRCH && kill(pid, signal) == 0) ? 0 : -errno;
}
