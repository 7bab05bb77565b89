/* Consoles of every kind that are not being read. A write that blocks ends the test by its alarm.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "rig.h"

constexpr int OTHER_USER = 65534;

/* Writes numbered lines until the service would have to wait. Returns how many. */
static unsigned fill(const struct writer *writer) {
	fcntl(writer->fds[0], F_SETFL, O_NONBLOCK);
	for (unsigned count = 0;; count += 100) {
		buf_clear(&rig.text);
		add_numbers(&rig.text, "", count, count + 100);
		if (write(writer->fds[0], rig.text.data, rig.text.length) < 0) {
			return count;
		}
		settle();
	}
}

static void drain(int fd, struct buf *got, size_t size) {
	fcntl(fd, F_SETFL, O_NONBLOCK);
	while (got->length < size) {
		settle();
		CHECK(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 30000) == 1);
		buf_read(got, fd, SIZE_MAX);
	}
	settle();
}

static void check_stall(int reader, const char *path) {
	struct service_config loud = service_for("loud", path, LOG_FORMAT_PLAIN);
	struct service_config other = service_for("other", "log", LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&loud, 0);
	struct writer bystander = writer_open(&other, 0);
	unsigned count = fill(&writer);
	say(&bystander, "unhindered\n");
	CHECK_TEXT(contents("log"), "unhindered\n");
	CHECK((fcntl(1, F_GETFL) & O_NONBLOCK) == 0);

	struct buf wanted = {0};
	struct buf got = {0};
	add_numbers(&wanted, "", count - 64, count);
	capture_tail(writer.capture, &got);
	CHECK_TEXT(got.data, wanted.data);
	writer_close(&writer);
	CHECK(logger_busy(rig.logger));

	buf_clear(&wanted);
	buf_clear(&got);
	add_numbers(&wanted, "", 0, count);
	drain(reader, &got, wanted.length);
	CHECK_NUMBER(logger_sent_bytes(rig.logger), wanted.length + strlen("unhindered\n"));
	CHECK(strcmp(got.data, wanted.data) == 0 && !logger_busy(rig.logger));
	writer_close(&bystander);
	buf_finish(&wanted);
	buf_finish(&got);
}

static int console_pipe(void) {
	int ends[2];
	CHECK(pipe2(ends, O_CLOEXEC) == 0 && dup2(ends[1], 1) == 1);
	return ends[0];
}

static int console_terminal(void) {
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	CHECK(unlockpt(master) == 0 && dup2(open(ptsname(master), O_RDWR | O_NOCTTY), 1) == 1);
	struct termios settings;
	tcgetattr(1, &settings);
	cfmakeraw(&settings);
	tcsetattr(1, TCSANOW, &settings);
	return master;
}

static void check_stall_denied(int reader) {
	CHECK(fchmod(1, 0) == 0);
	bool root = geteuid() == 0 && chmod(".", 0777) == 0 && seteuid(OTHER_USER) == 0;
	check_stall(reader, nullptr);
	CHECK(!root || seteuid(0) == 0);
}

static void stalled_pipe(void) {
	check_stall(console_pipe(), nullptr);
}

static void stalled_foreign_pipe(void) {
	check_stall_denied(console_pipe());
}

static void stalled_terminal(void) {
	check_stall(console_terminal(), nullptr);
}

static void stalled_foreign_terminal(void) {
	check_stall_denied(console_terminal());
}

static void stalled_socket(void) {
	int ends[2];
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[1], 1) == 1);
	check_stall(ends[0], "/dev/stdout");
}

static void stalled_fifo(void) {
	CHECK(mkfifo("fifo", 0600) == 0);
	check_stall(open("fifo", O_RDWR), "fifo");
}

static void crash_loop_keeps_one_pipe(void) {
	int reader = console_pipe();
	struct service_config loud = service_for("loud", nullptr, LOG_FORMAT_PLAIN);
	struct service_config crasher = service_for("crasher", nullptr, LOG_FORMAT_PREFIX);
	struct writer writer = writer_open(&loud, 0);
	unsigned count = fill(&writer);
	unsigned before = count_descriptors();
	struct buf wanted = {0};
	for (unsigned i = 0; i < 100; i++) {
		struct writer brief = writer_open(&crasher, 0);
		dprintf(brief.fds[0], "%u", i);
		writer_close(&brief);
	}
	CHECK_NUMBER(count_descriptors(), before + 1);
	writer_close(&writer);
	add_numbers(&wanted, "", 0, count);
	size_t start = wanted.length;
	add_numbers(&wanted, "crasher | ", 0, 99);
	struct buf got = {0};
	drain(reader, &got, wanted.length + strlen("crasher | 99\n"));
	CHECK(strstr(got.data, wanted.data + start) != nullptr);
	CHECK(strstr(got.data, "crasher | 99\n") != nullptr);
	buf_finish(&wanted);
	buf_finish(&got);
}

static void notes_are_bounded(void) {
	int reader = console_pipe();
	int kept = dup(2);
	dup2(1, 2);
	for (unsigned i = 0; i < 100000; i++) {
		logger_note(rig.logger, "this is message number %u", i);
	}
	struct buf got = {0};
	while (logger_busy(rig.logger)) {
		drain(reader, &got, got.length + 1);
	}
	buf_read(&got, reader, SIZE_MAX);
	dup2(kept, 2);
	const char *last = (char *)memrchr(got.data, '\n', got.length - 1) + 1;
	CHECK(strstr(last, "dropped") != nullptr);
	unsigned long lines = strtoul(last + strlen("lastcall: "), nullptr, 10);
	for (const char *at = got.data; at < last; at++) {
		lines += *at == '\n';
	}
	CHECK_NUMBER(lines, 100000);
	buf_finish(&got);
}

static void closed_console_holds_no_one_up(void) {
	close(console_pipe());
	struct service_config web = service_for("web", nullptr, LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&web, 0);
	struct buf text = {0};
	add_numbers(&text, "", 0, 300000);
	say(&writer, text.data);
	writer_close(&writer);
	CHECK(!logger_busy(rig.logger));
	buf_finish(&text);
}

int main(void) {
	RUN(stalled_pipe);
	RUN(stalled_foreign_pipe);
	RUN(stalled_terminal);
	RUN(stalled_foreign_terminal);
	RUN(stalled_socket);
	RUN(stalled_fifo);
	RUN(crash_loop_keeps_one_pipe);
	RUN(notes_are_bounded);
	RUN(closed_console_holds_no_one_up);
	return 0;
}
