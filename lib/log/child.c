/* The descriptors that an instance's processes write their output to. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "log/log.h"
#include "log/path.h"
#include "log/terminal.h"
#include "os/fd.h"

/* Of the one or two that an instance has, the one that this stream goes to. */
static const struct capture *capture_for(const struct capture *capture, enum stream stream) {
	return stream == STREAM_STDERR && capture->next != nullptr ? capture->next : capture;
}

uint32_t capture_inode(const struct capture *capture, int stream) {
	return capture->row > 0 ? capture_row(capture_for(capture, stream))->pipe.inode : 0;
}

/* Whether it is an unnamed pipe, or the terminal that a container's runtime has made for us. */
static bool out_of_others_reach(int fd, const struct stat *file) {
	struct stat console;
	struct statfs system;
	bool our_console = S_ISCHR(file->st_mode) && getpid() == 1 &&
	                   stat("/dev/console", &console) == 0 && same_file(&console, file);
	return (S_ISFIFO(file->st_mode) || our_console) && fstatfs(fd, &system) == 0 &&
	       (system.f_type == PIPEFS_MAGIC || system.f_type == DEVPTS_SUPER_MAGIC);
}

/* Opening /dev/stdout checks the mode, and a program of root's may become any user. */
static int inherited(int fd) {
	struct stat file;
	if (geteuid() == 0 && fstat(fd, &file) == 0 && (file.st_mode & S_IWOTH) == 0 &&
	    out_of_others_reach(fd, &file)) {
		fchmod(fd, (file.st_mode & ~S_IFMT) | S_IWGRP | S_IWOTH);
	}
	return fd;
}

static int child_fd(const struct capture *capture, enum stream stream) {
	enum log_kind kind = stream_target(capture->service, stream)->kind;
	if (kind == LOG_KIND_INHERIT) {
		return inherited(stream == STREAM_STDOUT ? STDOUT_FILENO : STDERR_FILENO);
	}
	if (kind == LOG_KIND_NONE) {
		int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
		return fd < 0 ? -errno : fd;
	}
	capture = capture_for(capture, stream);
	const struct output_row *row = capture_row(capture);
	return row->has_terminal ? terminal_open_slave(capture) : fdstore_pipe_writer(&row->pipe);
}

int capture_child_fds(struct capture *capture, int fds[2], struct error *error) {
	int out = child_fd(capture, STREAM_STDOUT);
	bool shared = streams_alike(capture->service) && capture->next == nullptr &&
	              capture->service->log.kind != LOG_KIND_INHERIT;
	int err = out < 0 || shared ? out : child_fd(capture, STREAM_STDERR);
	if (err < 0) {
		if (out > STDERR_FILENO) {
			close(out);
		}
		return error_system(error, -err, "cannot open its output");
	}
	fds[0] = out;
	fds[1] = err;
	return 0;
}

size_t capture_spare_readers(struct capture *capture, int fds[2]) {
	/* Without saved state nobody takes over, and nothing outlives a PID 1. */
	if (capture->row == 0 || capture_row(capture)->has_terminal ||
	    capture_logger(capture)->pipes.folder < 0 || getpid() == 1) {
		return 0;
	}
	size_t count = 0;
	for (; capture != nullptr; capture = capture->next) {
		fds[count] = fdstore_pipe_reader(&capture_row(capture)->pipe);
		count += fds[count] >= 0;
	}
	return count;
}
