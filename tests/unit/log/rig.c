#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "log/types.h"
#include "os/fdstore.h"
#include "os/loop.h"

constexpr int FD_LIMIT = 1024;

struct rig rig;

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
	return remove(path);
}

static void start(void) {
	struct error error;
	rig.loop = loop_create(0);
	CHECK_NUMBER(logger_create(&rig.logger, rig.loop, rig.state, &error), 0);
}

static void stop(void) {
	logger_destroy(rig.logger);
	ev_loop_destroy(rig.loop);
}

void rig_run(void (*test)(void), const char *name) {
	char folder[] = "/tmp/log-test-XXXXXX";
	CHECK(mkdtemp(folder) != nullptr);
	pid_t pid = fork();
	if (pid == 0) {
		signal(SIGPIPE, SIG_IGN);
		signal(SIGXFSZ, SIG_IGN);
		umask(022);
		alarm(100);
		CHECK(chdir(folder) == 0 && mkdir("state", 0700) == 0);
		CHECK(dup2(open("console", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), 1) == 1);
		rig.state = open("state", O_RDONLY | O_CLOEXEC);
		start();
		test();
		stop();
		buf_finish(&rig.text);
		exit(0);
	}
	int status = -1;
	waitpid(pid, &status, 0);
	if (status != 0) {
		fprintf(stderr, "%s failed; its files are in %s\n", name, folder);
		exit(1);
	}
	nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void rig_recover(void) {
	stop();
	for (int fd = STORED_FD_MIN; fd < FD_LIMIT; fd++) {
		if (fcntl(fd, F_GETFD) == 0) {
			fdstore_inherit(fd);
		}
	}
	start();
}

static unsigned event_count;

static void count_events(struct ev_loop *loop) {
	event_count += ev_pending_count(loop);
	ev_invoke_pending(loop);
}

void settle(void) {
	ev_set_invoke_pending_cb(rig.loop, count_events);
	do {
		event_count = 0;
		ev_run(rig.loop,
		       ev_is_active(&rig.logger->filling.timer) ? EVRUN_ONCE : EVRUN_NOWAIT);
	} while (event_count > 0 || ev_is_active(&rig.logger->filling.timer));
}

struct service_config service_for(const char *name, const char *path, enum log_format format) {
	return (struct service_config){
		.references = 1,
		.instances = 1,
		.fingerprint = hash_text(name),
		.release = hash_text(name),
		.shared = &service_shared_none,
		.name = name,
		.log = {path != nullptr ? LOG_KIND_FILE : LOG_KIND_CONSOLE, format, path},
		.log_stderr = {.kind = LOG_KIND_WITH_STDOUT},
	};
}

struct capture_spec spec_for(struct service_config *service, unsigned instance) {
	return (struct capture_spec){
		.instance_id = (uint32_t)(service->fingerprint % 70000) + instance,
		.service = service,
		.instance = instance,
		.uid = (uid_t)-1,
	};
}

struct writer writer_open(struct service_config *service, unsigned instance) {
	struct writer writer;
	struct error error;
	struct capture_spec spec = spec_for(service, instance);
	CHECK_NUMBER(capture_open(&writer.capture, rig.logger, &spec, &error), 0);
	CHECK_NUMBER(capture_child_fds(writer.capture, writer.fds, &error), 0);
	return writer;
}

void writer_close(struct writer *writer) {
	if (writer->fds[1] != writer->fds[0]) {
		close(writer->fds[1]);
	}
	close(writer->fds[0]);
	capture_close(writer->capture);
	/* On a busy machine, closing may run out of its share of the turn. */
	settle();
}

void put(int fd, const char *text) {
	CHECK_NUMBER(write(fd, text, strlen(text)), (long long)strlen(text));
}

void say(const struct writer *writer, const char *text) {
	for (size_t left = strlen(text); left > 0;) {
		ssize_t written = write(writer->fds[0], text, left < 30000 ? left : 30000);
		CHECK(written > 0);
		text += written;
		left -= (size_t)written;
		settle();
	}
}

void add_numbers(struct buf *text, const char *prefix, unsigned first, unsigned end) {
	for (; first < end; first++) {
		buf_printf(text, "%s%u\n", prefix, first);
	}
}

const char *contents(const char *path) {
	[[gnu::cleanup(fd_close)]] int fd = open(path, O_RDONLY | O_CLOEXEC);
	buf_clear(&rig.text);
	return fd >= 0 && buf_read(&rig.text, fd, SIZE_MAX) == 0 ? buf_text(&rig.text) : nullptr;
}

unsigned count_descriptors(void) {
	unsigned count = 0;
	for (int fd = 0; fd < FD_LIMIT; fd++) {
		count += fcntl(fd, F_GETFD) >= 0;
	}
	return count;
}

unsigned occurrences(const char *text, const char *part) {
	unsigned count = 0;
	for (; (text = strstr(text, part)) != nullptr; text++) {
		count++;
	}
	return count;
}
