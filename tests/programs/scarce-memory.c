/*
 * A preload that fails allocations in the process that it is given to, and in none that this
 * starts. $SCARCE_MEMORY names a file of two 64-bit numbers that the test writes and both can see
 * change: how many allocations succeed first, and how many then fail.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static volatile struct {
	int64_t succeeding, failing;
} *plan;

__attribute__((constructor)) static void begin(void) {
	const char *path = getenv("SCARCE_MEMORY");
	int fd = path != nullptr ? open(path, O_RDWR) : -1;
	if (fd >= 0) {
		plan = mmap(nullptr, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		close(fd);
	}
	unsetenv("LD_PRELOAD");
}

static bool fails(void) {
	if (plan == nullptr || plan->succeeding-- > 0 || plan->failing <= 0) {
		return false;
	}
	plan->failing--;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size) {
	return fails() ? nullptr : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
	return fails() ? nullptr : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
	return fails() ? nullptr : __libc_realloc(ptr, size);
}
