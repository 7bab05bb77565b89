/*
 * chatter MEGABYTES WRITE_SIZE: writes 100-byte lines to stdout, so many bytes at a time. It then
 * appends its pid and the nanoseconds that took to the file $BEACON, and waits.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int main(int argc, char **argv) {
	static char lines[100000];
	const char *path = getenv("BEACON");
	size_t size = argc == 3 ? strtoul(argv[2], nullptr, 10) : 0;
	if (path == nullptr || size == 0 || size > sizeof(lines)) {
		return 2;
	}
	for (size_t at = 0; at < sizeof(lines); at++) {
		lines[at] = at % 100 == 99 ? '\n' : 'x';
	}
	/* A first record, and a pause in which the benchmark reads the logger's CPU time. */
	int fd = open(path, O_WRONLY | O_APPEND);
	int64_t record[] = {getpid(), 0};
	if (write(fd, record, sizeof(record)) < 0 || usleep(200000) < 0) {
		return 1;
	}
	int64_t began = now_ns();
	for (uint64_t left = strtoull(argv[1], nullptr, 10) * 1000000 / size; left > 0; left--) {
		if (write(STDOUT_FILENO, lines, size) != (ssize_t)size) {
			return 1;
		}
	}
	record[1] = now_ns() - began;
	if (write(fd, record, sizeof(record)) < 0) {
		return 1;
	}
	pause();
	return 0;
}
