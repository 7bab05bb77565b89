/* Formats, streams, and lines that are unfinished or endless. */
#include "log/format.h"
#include "rig.h"

static void check_format(enum log_format format, const char *bytes, size_t size,
                         const char *wanted) {
	struct service_config web = service_for("web", nullptr, format);
	struct batch batch = {&web, 0, STREAM_STDERR, 1700000000123, bytes, size};
	struct buf text = {0};
	format_lines(&text, &batch, &(struct style){.format = format, .label_width = 5}, SIZE_MAX);
	CHECK_TEXT(buf_text(&text), wanted);
	struct line_head head = format_read(format, text.data, text.length);
	CHECK_NUMBER(head.name_length, format_names_service(format) ? 3 : 0);
	CHECK(head.name_length == 0 || memcmp(head.name, "web", 3) == 0);
	CHECK_NUMBER(head.time != nullptr ? format_read_time(head.time) : 0,
	             format_has_time(format) ? batch.time_ms : 0);
	buf_finish(&text);
}

static void formats(void) {
	check_format(LOG_FORMAT_PREFIX, "a\n\nb", 4, "web   | a\nweb   | \n");
	check_format(LOG_FORMAT_PLAIN, "a\r\n", 3, "a\r\n");
	check_format(LOG_FORMAT_TIMESTAMP, "a\n", 2, "2023-11-14T22:13:20.123Z a\n");
	check_format(LOG_FORMAT_JSON, "\"\0\xff\xc3\xa9\n", 6,
	             "{\"time\":\"2023-11-14T22:13:20.123Z\",\"service\":\"web\",\"instance\":0,"
	             "\"stream\":\"stderr\",\"message\":\"\\\"\\u0000\\ufffd\xc3\xa9\"}\n");
}

static void unfinished_lines_wait(void) {
	struct service_config web = service_for("web", nullptr, LOG_FORMAT_PREFIX);
	web.instances = 2;
	struct writer first = writer_open(&web, 0);
	struct writer second = writer_open(&web, 1);
	CHECK_NUMBER(first.fds[0], first.fds[1]);
	say(&first, "one\ntw");
	say(&second, "other\n");
	say(&first, "o\nlast");
	CHECK_TEXT(contents("console"), "web:0 | one\nweb:1 | other\nweb:0 | two\n");
	writer_close(&first);
	writer_close(&second);
	CHECK_TEXT(contents("console"), "web:0 | one\nweb:1 | other\nweb:0 | two\nweb:0 | last\n");
	CHECK(!logger_busy(rig.logger));
}

static void endless_lines_are_split(void) {
	struct service_config web = service_for("web", "log", LOG_FORMAT_PLAIN);
	struct writer writer = writer_open(&web, 0);
	struct buf text = {0};
	while (text.length < LOG_LINE_MAX) {
		buf_add_char(&text, 'x');
	}
	buf_add_char(&text, '\n');
	say(&writer, text.data);
	CHECK_TEXT(contents("log"), text.data);

	memcpy(text.data + LOG_LINE_MAX - 1, "\xc3\xa9", 2);
	say(&writer, text.data);
	writer_close(&writer);
	CHECK_TEXT(contents("log") + 2 * LOG_LINE_MAX - 1, "x\n\xc3\xa9\n");
	buf_finish(&text);
}

static void streams_part_only_when_needed(void) {
	struct service_config web = service_for("web", "out", LOG_FORMAT_JSON);
	struct writer writer = writer_open(&web, 0);
	put(writer.fds[1], "e\n");
	writer_close(&writer);
	CHECK(strstr(contents("out"), "\"stream\":\"stderr\",\"message\":\"e\"") != nullptr);

	web.log.kind = LOG_KIND_NONE;
	web.log_stderr = (struct log_target){LOG_KIND_FILE, LOG_FORMAT_PLAIN, "err"};
	writer = writer_open(&web, 0);
	put(writer.fds[0], "o\n");
	put(writer.fds[1], "e\n");
	writer_close(&writer);
	CHECK_TEXT(contents("err"), "e\n");

	unsigned before = count_descriptors();
	struct service_config wrapped = service_for("wrapped", nullptr, LOG_FORMAT_PLAIN);
	wrapped.log.kind = LOG_KIND_INHERIT;
	writer = writer_open(&wrapped, 0);
	CHECK(writer.fds[0] == 1 && writer.fds[1] == 2 && count_descriptors() == before);
	capture_close(writer.capture);
}

static void tail_is_of_one_run(void) {
	struct service_config web = service_for("web", "log", LOG_FORMAT_TIMESTAMP);
	struct writer old = writer_open(&web, 0);
	struct writer new = writer_open(&web, 0);
	struct buf text = {0};
	add_numbers(&text, "  File \"app.py\", line ", 0, 60);
	say(&new, text.data);
	struct buf flood = {0};
	add_numbers(&flood, "GET /", 0, 50000);
	say(&old, flood.data);
	put(new.fds[0], "Error");
	buf_add_text(&text, "Error\n");
	buf_clear(&flood);
	capture_tail(new.capture, &flood);
	CHECK_TEXT(flood.data, text.data);
	writer_close(&old);
	writer_close(&new);
	buf_finish(&text);
	buf_finish(&flood);
}

int main(void) {
	RUN(formats);
	RUN(unfinished_lines_wait);
	RUN(endless_lines_are_split);
	RUN(streams_part_only_when_needed);
	RUN(tail_is_of_one_run);
	return 0;
}
