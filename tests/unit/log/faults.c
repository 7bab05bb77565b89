/* Each allocation and pipe operation fails in turn. Output may be late, but none is lost. */
#include <fcntl.h>

#include "rig.h"

/* More than one round makes. */
constexpr int CALLS_MAX = 80;

static long countdown = -1;

static bool fails(void) {
	if (countdown-- != 0) {
		return false;
	}
	errno = ENOMEM;
	return true;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations.
#define WRAP(type, name, failure, parameters, arguments)                                           \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters {                                                            \
		return fails() ? failure : __real_##name arguments;                                \
	}
// NOLINTEND(bugprone-macro-parentheses)

WRAP(void *, malloc, nullptr, (size_t size), (size))
WRAP(void *, calloc, nullptr, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, nullptr, (void *old, size_t size), (old, size))
WRAP(int, pipe2, -1, (int *ends, int flags), (ends, flags))
WRAP(ssize_t, tee, -1, (int from, int to, size_t size, unsigned flags), (from, to, size, flags))
WRAP(ssize_t, splice, -1, (int from, loff_t *a, int to, loff_t *b, size_t size, unsigned flags),
     (from, a, to, b, size, flags))

static void read_logs(struct service_config *service) {
	struct log_query query = {&(struct log_selection){service, -1, 0}, 1, .lines = 10};
	struct log_reader *reader = nullptr;
	struct error error;
	if (log_reader_create(&reader, rig.logger, &query, &error) == 0) {
		while (log_reader_read(reader, &rig.text) == LOG_READ_MORE) {
		}
		log_reader_destroy(reader);
	}
}

static void live_once(struct service_config *service) {
	struct writer writer;
	struct error error;
	struct capture_spec spec = spec_for(service, 0);
	if (capture_open(&writer.capture, rig.logger, &spec, &error) < 0) {
		CHECK(strstr(error.text, "memory") != nullptr);
		CHECK_NUMBER(capture_open(&writer.capture, rig.logger, &spec, &error), 0);
	}
	CHECK_NUMBER(capture_child_fds(writer.capture, writer.fds, &error), 0);
	say(&writer, "one\ntw");
	say(&writer, "o\nthree");
	capture_tail(writer.capture, &rig.text);
	read_logs(service);
	writer_close(&writer);
	while (logger_busy(rig.logger)) {
		ev_run(rig.loop, EVRUN_ONCE);
	}
}

static long failing_call;

static void fail_one(void) {
	struct service_config web = service_for("web", "log", LOG_FORMAT_PREFIX);
	countdown = failing_call;
	live_once(&web);
	bool all_tried = countdown >= 0;
	countdown = -1;
	CHECK_TEXT(contents("log"), "web | one\nweb | two\nweb | three\n");
	CHECK(failing_call < CALLS_MAX || all_tried);
}

int main(void) {
	for (failing_call = 0; failing_call <= CALLS_MAX; failing_call++) {
		RUN(fail_one);
	}
	return 0;
}
