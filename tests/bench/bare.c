/*
 * bare COUNT PROGRAM [FOLDER]: the floor for any supervisor. It spawns, respawns, and on SIGTERM
 * stops all. With a folder, it also makes the system calls for what lastcall adds, and no others:
 * each service has a session and a pipe that is watched, SIGCONT follows SIGTERM, a pipe is looked
 * into before it is closed, a second process shares the descriptors, and state lies mapped in the
 * folder.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/sched.h>

#define STATE_FILE "state"
constexpr size_t ROW_BYTES = 440;

struct service {
	pid_t pid;
	int pipe;
};

static int epoll = -1;

static void spawn(struct service *service, char *program) {
	int ends[2] = {-1, STDOUT_FILENO};
	if (epoll >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
		epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN});
	}
	char *argv[] = {program, nullptr};
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	pid_t pid = vfork();
	if (pid == 0) {
		if (epoll >= 0) {
			setsid();
		}
		dup2(ends[1], STDOUT_FILENO);
		execv(program, argv);
		_exit(127);
	}
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
	if (ends[0] >= 0) {
		close(ends[1]);
	}
	*service = (struct service){pid, ends[0]};
}

static void close_pipe(const struct service *service) {
	int unread = 0;
	if (service->pipe >= 0) {
		ioctl(service->pipe, FIONREAD, &unread);
		close(service->pipe);
	}
}

static pid_t start_second_process(void) {
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (pid == 0) {
		pause();
		_exit(0);
	}
	return pid;
}

static bool map_state(const char *folder, size_t size) {
	int fd = mkdir(folder, 0700) == 0 && chdir(folder) == 0
	                 ? open(STATE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
	                 : -1;
	void *rows = fd >= 0 && ftruncate(fd, (off_t)size) == 0
	                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
	                     : MAP_FAILED;
	return rows != MAP_FAILED && memset(rows, 1, size) != nullptr;
}

static volatile sig_atomic_t stopping;

static void on_term(int signal) {
	stopping = 1;
}

static void supervise(struct service *services, size_t count, char *program) {
	sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_term}, nullptr);
	for (size_t i = 0; i < count; i++) {
		spawn(&services[i], program);
	}
	while (!stopping) {
		pid_t pid = wait(nullptr);
		for (size_t i = 0; pid > 0 && i < count; i++) {
			if (services[i].pid == pid) {
				close_pipe(&services[i]);
				spawn(&services[i], program);
			}
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (services[i].pid > 0 && kill(services[i].pid, SIGTERM) == 0 && epoll >= 0) {
			kill(services[i].pid, SIGCONT);
		}
	}
	for (size_t i = 0; i < count; i++) {
		waitpid(services[i].pid, nullptr, 0);
		close_pipe(&services[i]);
	}
}

int main(int argc, char **argv) {
	size_t count = argc > 2 ? strtoul(argv[1], nullptr, 10) : 0;
	const char *folder = argc > 3 ? argv[3] : nullptr;
	if (count == 0 || (folder != nullptr && !map_state(folder, count * ROW_BYTES))) {
		return 1;
	}
	struct service *services = calloc(count, sizeof(*services));
	if (services == nullptr) {
		return 1;
	}
	pid_t second = folder != nullptr ? start_second_process() : 0;
	epoll = folder != nullptr ? epoll_create1(EPOLL_CLOEXEC) : -1;
	supervise(services, count, argv[2]);
	/* It holds the descriptors until the last service has gone. */
	if (second > 0 && kill(second, SIGKILL) == 0) {
		unlink(STATE_FILE);
		rmdir(folder);
		wait(nullptr);
	}
	free(services);
	return 0;
}
