/*
 * bare-log KEEP COMMAND...: the kernel's part of a timestamped log, and nothing else. It reads the
 * command's pipe, and writes a quarter more bytes than it read, as 25-byte timestamps on 100-byte
 * lines would be, to KEEP + 1 files of 16 MB in turn. It looks at none of the bytes.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

constexpr size_t READ_BYTES = 256 * 1024;
constexpr ssize_t FILE_BYTES = 16 * 1024 * 1024;

static int next_file(unsigned long keep) {
	static unsigned long count;
	char name[32];
	snprintf(name, sizeof(name), "bare.%lu", count++ % (keep + 1));
	unlink(name);
	return open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
}

int main(int argc, char **argv) {
	static char bytes[READ_BYTES + READ_BYTES / 4];
	int ends[2];
	if (argc < 3 || pipe2(ends, O_CLOEXEC) < 0) {
		return 2;
	}
	fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
	if (fork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execv(argv[2], argv + 2);
		return 127;
	}
	close(ends[1]);
	unsigned long keep = strtoul(argv[1], nullptr, 10);
	int file = next_file(keep);
	for (ssize_t size = 0, got = 0; (got = read(ends[0], bytes, READ_BYTES)) > 0;) {
		size += write(file, bytes, (size_t)(got + got / 4));
		if (size >= FILE_BYTES) {
			close(file);
			file = next_file(keep);
			size = 0;
		}
		if ((size_t)got < READ_BYTES / 4) {
			usleep(1000);
		}
	}
	return 0;
}
