/* The `logs` command's reader. */
#include "rig.h"

static unsigned wake_count;

static void wake(void *data) {
	wake_count++;
}

static struct log_reader *open_reader(const struct log_selection *selections, size_t count,
                                      size_t lines, bool follow) {
	struct log_query query = {selections, count, lines, follow, wake, nullptr, 0, false};
	struct log_reader *reader = nullptr;
	struct error error;
	CHECK_NUMBER(log_reader_create(&reader, rig.logger, &query, &error), 0);
	buf_clear(&rig.text);
	return reader;
}

static enum log_read read_all(struct log_reader *reader) {
	enum log_read result = LOG_READ_MORE;
	while (result == LOG_READ_MORE) {
		result = log_reader_read(reader, &rig.text);
	}
	return result;
}

static const char *past(const struct log_selection *selections, size_t count, size_t lines) {
	struct log_reader *reader = open_reader(selections, count, lines, false);
	CHECK_NUMBER(read_all(reader), LOG_READ_END);
	log_reader_destroy(reader);
	return buf_text(&rig.text);
}

static void console_history_spans_restarts(void) {
	struct service_config web = service_for("web", nullptr, LOG_FORMAT_PREFIX);
	web.instances = 2;
	const char *said[] = {"a\nb\n", "c\n", "d"};
	for (unsigned i = 0; i < COUNT_OF(said); i++) {
		struct writer writer = writer_open(&web, i % 2);
		say(&writer, said[i]);
		writer_close(&writer);
	}
	CHECK_TEXT(past(&(struct log_selection){&web, -1, 0}, 1, 3),
	           "web:0 | b\nweb:1 | c\nweb:0 | d\n");
	CHECK_TEXT(past(&(struct log_selection){&web, 1, 0}, 1, 9), "web:1 | c\n");
	CHECK_TEXT(past(&(struct log_selection){&web, 1, 0}, 1, 0), "");
}

static void check_shared(enum log_format format, const char *first, const char *both) {
	struct service_config a = service_for("a", "log", format);
	struct service_config b = service_for("ab", "log", format);
	struct writer writers[] = {writer_open(&a, 0), writer_open(&b, 0)};
	say(&writers[0], "1\n");
	say(&writers[1], "2\n");
	struct log_selection selections[] = {{&a, -1, 0}, {&b, -1, 0}};
	CHECK_TEXT(past(selections, 1, 1), first);
	CHECK_TEXT(past(selections, 2, 5), both);
	writer_close(&writers[0]);
	writer_close(&writers[1]);
	unlink("log");
}

static void shared_files(void) {
	check_shared(LOG_FORMAT_PREFIX, "a | 1\n", "a | 1\nab | 2\n");
	check_shared(LOG_FORMAT_PLAIN, "2\n", "log | 1\nlog | 2\n");
}

static void following_through_rotation(void) {
	struct service_config web = service_for("web", "log", LOG_FORMAT_PLAIN);
	struct service_shared shared = {.log_max_size = 20000, .log_keep = 1000};
	web.shared = &shared;
	struct writer writer = writer_open(&web, 0);
	struct buf text = {0};
	add_numbers(&text, "", 0, 200000);
	say(&writer, text.data);
	struct log_reader *reader =
		open_reader(&(struct log_selection){&web, -1, 0}, 1, 150000, true);
	unsigned end = 200000;
	for (unsigned round = 0; round < 20; round++, end += 5000) {
		log_reader_read(reader, &rig.text);
		writer_close(&writer);
		writer = writer_open(&web, 0);
		buf_clear(&text);
		add_numbers(&text, "", end, end + 5000);
		say(&writer, text.data);
	}
	CHECK_NUMBER(read_all(reader), LOG_READ_WAIT);
	buf_clear(&text);
	add_numbers(&text, "", 50000, end);
	CHECK(strcmp(rig.text.data, text.data) == 0);

	wake_count = 0;
	shared.log_max_size = 0;
	for (size_t total = 0; total < 40000000; total += text.length) {
		say(&writer, text.data);
	}
	CHECK_NUMBER(wake_count, 1);
	CHECK_NUMBER(read_all(reader), LOG_READ_TOO_SLOW);
	log_reader_destroy(reader);
	writer_close(&writer);
	buf_finish(&text);
}

int main(void) {
	RUN(console_history_spans_restarts);
	RUN(shared_files);
	RUN(following_through_rotation);
	return 0;
}
