/* The benchmark's service: it appends its pid and the time to the file $BEACON, and waits. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	int64_t record[] = {getpid(), now.tv_sec * INT64_C(1000000000) + now.tv_nsec};
	const char *path = getenv("BEACON");
	int fd = path != nullptr ? open(path, O_WRONLY | O_APPEND) : -1;
	if (write(fd, record, sizeof(record)) < 0) {
		return 1;
	}
	close(fd);
	for (;;) {
		pause();
	}
}
