#include "os/thread.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t STACK_BYTES = (size_t)512 * 1024;
constexpr size_t TRIMMED_BYTES = (size_t)64 * 1024;

int thread_start(void *(*function)(void *data), void *data) {
	pthread_attr_t attributes;
	int code = pthread_attr_init(&attributes);
	if (code == 0) {
		pthread_t thread;
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
		pthread_attr_setstacksize(&attributes, STACK_BYTES);
		code = pthread_create(&thread, &attributes, function, data);
		pthread_attr_destroy(&attributes);
	}
	return -code;
}

static void *close_now(void *fd) {
	close((int)(intptr_t)fd);
	return nullptr;
}

void close_in_background(int fd) {
	if (thread_start(close_now, (void *)(intptr_t)fd) < 0) {
		close(fd);
	}
}

void stack_trim(void) {
	uintptr_t page = (uintptr_t)getpagesize();
	/* The page below this frame is left for the call itself. */
	char *end = (char *)__builtin_frame_address(0) - page;
	end -= (uintptr_t)end % page;
	madvise(end - TRIMMED_BYTES, TRIMMED_BYTES, MADV_DONTNEED);
}
