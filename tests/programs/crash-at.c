/*
 * A preload that kills the process that it is given to, and none that this starts, just before its
 * $CRASH_AT'th call that changes a file of saved state.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long calls_left;
static pid_t victim;

[[gnu::constructor]] static void begin(void) {
	const char *count = getenv("CRASH_AT");
	calls_left = count != nullptr ? strtol(count, nullptr, 10) : 0;
	victim = getpid();
	unsetenv("LD_PRELOAD");
}

static void count_call(void) {
	if (getpid() == victim && --calls_left == 0) {
		kill(victim, SIGKILL);
	}
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
	count_call();
	return syscall(SYS_pwrite64, fd, buf, n, offset);
}

int renameat(int oldfd, const char *old, int newfd, const char *new) {
	count_call();
	return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
}

int unlinkat(int fd, const char *name, int flag) {
	count_call();
	return (int)syscall(SYS_unlinkat, fd, name, flag);
}

off64_t lseek64(int fd, off64_t offset, int whence) {
	count_call();
	return syscall(SYS_lseek, fd, offset, whence);
}
