#include "log/timed.h"

static size_t mark_count(const struct timed_lines *lines) {
	return lines->marks.length / sizeof(struct time_mark);
}

static struct time_mark *mark_at(const struct timed_lines *lines, size_t index) {
	return (struct time_mark *)(void *)lines->marks.data + index;
}

void timed_mark(struct timed_lines *lines, int64_t time_ms, uint64_t sequence) {
	struct time_mark mark = {time_ms, sequence, lines->text.length};
	struct time_mark *last =
		mark_count(lines) > 0 ? mark_at(lines, mark_count(lines) - 1) : nullptr;
	if (last != nullptr && last->time_ms == time_ms && last->sequence == sequence) {
		*last = mark;
	} else {
		buf_add(&lines->marks, &mark, sizeof(mark));
		lines->text.failed |= lines->marks.failed;
	}
}

const struct time_mark *timed_next(const struct timed_lines *lines) {
	return lines->taken < mark_count(lines) ? mark_at(lines, lines->taken) : nullptr;
}

void timed_take(struct timed_lines *lines, struct buf *text) {
	size_t start = lines->taken > 0 ? mark_at(lines, lines->taken - 1)->end : 0;
	buf_add(text, buf_text(&lines->text) + start, timed_next(lines)->end - start);
	if (++lines->taken == mark_count(lines)) {
		timed_finish(lines);
	}
}

void timed_finish(struct timed_lines *lines) {
	buf_finish(&lines->text);
	buf_finish(&lines->marks);
	lines->taken = 0;
}
