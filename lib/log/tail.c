/* The last words of a process, for the message that says why it failed. */
#include "log/flow.h"
#include "log/log.h"
#include "log/sink.h"

/* Enough for a whole traceback. */
constexpr int TAIL_LINES = 64;
constexpr size_t TAIL_BYTES = (size_t)16 * 1024;

/* Adds the end of what has not reached memory yet. */
static void add_unread(struct capture *capture, struct buf *text) {
	struct logger *logger = capture_logger(capture);
	size_t skip = 0;
	if (capture->sending && capture->line == nullptr) {
		bool diverted = capture->sink->sender != capture;
		skip = (diverted ? logger->consoles[0] : capture->sink)->sender_bytes;
	}
	size_t got = peek_end(&logger->peek, capture->readable.fd, skip, TAIL_BYTES);
	size_t start = text->length;
	if (capture->line != nullptr && !capture->sending && got < TAIL_BYTES) {
		buf_add(text, capture->line->text.data, capture->line->text.length);
	}
	buf_add(text, logger->peek.bytes, got);
	if (text->length > start && text->data[text->length - 1] != '\n') {
		buf_add_char(text, '\n');
	}
}

void capture_tail(struct capture *capture, struct buf *text) {
	if (capture->row == 0) {
		return;
	}
	for (struct capture *each = capture; each != nullptr; each = each->next) {
		flow_catch_up(each);
	}
	struct buf lines = {0};
	recent_add_run(&capture_logger(capture)->recent, capture->service->name,
	               capture_row(capture)->instance, capture->run, &lines);
	for (struct capture *each = capture; each != nullptr; each = each->next) {
		add_unread(each, &lines);
	}
	size_t count = TAIL_LINES;
	size_t start = last_lines(buf_text(&lines), lines.length, &count);
	start = lines.length - start > TAIL_BYTES ? lines.length - TAIL_BYTES : start;
	struct batch batch = {.service = capture->service,
	                      .bytes = buf_text(&lines) + start,
	                      .size = lines.length - start};
	format_part(text, &batch, nullptr);
	buf_finish(&lines);
}
