/* The GNU extensions that we use and musl lacks. meson.build puts this before every source. */
#ifndef BASE_MUSL_H
#define BASE_MUSL_H

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEMP_FAILURE_RETRY(call)                                                                   \
	({                                                                                         \
		long retried;                                                                      \
		while ((retried = (call)) == -1 && errno == EINTR) {                               \
		}                                                                                  \
		retried;                                                                           \
	})
#define W_EXITCODE(code, signal) ((code) << 8 | (signal))

/* Unlike POSIX's, it leaves the path as it is. */
static inline char *gnu_basename(const char *path) {
	const char *slash = strrchr(path, '/');
	return (char *)(slash != nullptr ? slash + 1 : path);
}
#define basename gnu_basename

#undef getdents64
#define getdents64(fd, entries, size) syscall(SYS_getdents64, fd, entries, size)
#define dirent64 dirent

/* musl's allocator has one arena, and gives memory back by itself. */
#define mallopt(parameter, value) ((void)0)
#define malloc_trim(pad) ((void)0)

#endif
