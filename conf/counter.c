/*
 * A service that counts, and carries on from the same number after a stop.
 *
 *     cc -o counter counter.c $(pkg-config --cflags --libs lastcall)
 *     lastcall run --ready notify -- ./counter count.txt
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <lastcall.h>

static const char *path;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t count;

static _Noreturn void fail(const char *what, const char *subject, int code) {
	fprintf(stderr, "counter: cannot %s %s: %s\n", what, subject, strerror(code));
	exit(1);
}

static void load(void) {
	FILE *file = fopen(path, "r");
	if (file == NULL) {
		if (errno != ENOENT) {
			fail("read", path, errno);
		}
		return;
	}
	char line[32] = "";
	char *end = line;
	if (fgets(line, sizeof(line), file) != NULL) {
		count = strtoull(line, &end, 10);
	}
	fclose(file);
	if (end == line) {
		fail("find a number in", path, EINVAL);
	}
}

static void save(uint64_t grace_seconds) {
	/* main() is still running. The lock is kept, so it counts no further than what is saved. */
	pthread_mutex_lock(&lock);

	/* A kill at the deadline must leave the old file or the new one, never half of one. */
	char draft[PATH_MAX];
	snprintf(draft, sizeof(draft), "%s.new", path);
	FILE *file = fopen(draft, "w");
	if (file == NULL || fprintf(file, "%" PRIu64 "\n", count) < 0 || fflush(file) != 0 ||
	    fsync(fileno(file)) != 0 || fclose(file) != 0 || rename(draft, path) != 0) {
		fail("write", path, errno);
	}
	printf("saved %" PRIu64 " with %" PRIu64 " s left\n", count, grace_seconds);
}

int main(int argc, char **argv) {
	path = argc > 1 ? argv[1] : "count.txt";
	load();
	printf("counting from %" PRIu64 "\n", count);
	fflush(stdout);

	int result = lastcall_on_shutdown(save);
	if (result < 0) {
		fail("register", "save()", -result);
	}
	result = lastcall_ready();
	if (result < 0) {
		fail("report", "readiness", -result);
	}
	for (;;) {
		pthread_mutex_lock(&lock);
		count++;
		pthread_mutex_unlock(&lock);
		sleep(1);
	}
}
