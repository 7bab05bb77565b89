#include "log/notes.h"

#include "os/clock.h"

/* This much waits for a stalled stderr. */
constexpr size_t NOTES_MAX_BYTES = (size_t)1024 * 1024;

static const char *level_name(int priority) {
	return priority <= LOG_ERR ? "error" : priority == LOG_WARNING ? "warning" : "info";
}

[[gnu::format(printf, 3, 0)]] static void add_json(struct buf *text, const struct note *note,
                                                   const char *format, va_list args) {
	[[gnu::cleanup(buf_finish)]] struct buf message = {0};
	buf_vprintf(&message, format, args);
	buf_add_text(text, "{\"time\":\"");
	buf_add_time(text, clock_wall_ms());
	buf_add_char(text, '"');
	if (note->service != nullptr) {
		buf_printf(text, ",\"service\":\"%s\",\"instance\":%u", note->service,
		           note->instance);
	}
	buf_printf(text, ",\"stream\":\"supervisor\",\"level\":\"%s\",\"message\":",
	           level_name(note->priority));
	buf_add_json(text, buf_text(&message), message.length);
	buf_add_char(text, '}');
	text->failed |= message.failed;
}

[[gnu::format(printf, 2, 0)]] static void add_text(struct notes *notes, const char *format,
                                                   va_list args) {
	struct buf *text = &notes->text;
	if (!notes->journal && notes->format == LOG_FORMAT_TIMESTAMP) {
		buf_add_time(text, clock_wall_ms());
		buf_add_char(text, ' ');
	}
	if (!notes->journal && notes->format != LOG_FORMAT_PLAIN) {
		buf_add_text(text, "lastcall: ");
	}
	size_t start = text->length;
	buf_vprintf(text, format, args);
	if (text->length > start) {
		text_flatten(text->data + start);
	}
}

void notes_vadd(struct notes *notes, const struct note *note, const char *format, va_list args) {
	struct buf *text = &notes->text;
	size_t before = text->length;
	if (before < NOTES_MAX_BYTES) {
		if (notes->journal) {
			buf_printf(text, "<%d>", note->priority);
		}
		if (notes->format == LOG_FORMAT_JSON) {
			add_json(text, note, format, args);
		} else {
			add_text(notes, format, args);
		}
		buf_add_char(text, '\n');
	}
	if (before >= NOTES_MAX_BYTES || text->failed) {
		notes->dropped++;
		text->failed = false;
		text->length = before;
	}
}

void notes_add(struct notes *notes, const struct note *note, const char *format, ...) {
	va_list args;
	va_start(args, format);
	notes_vadd(notes, note, format, args);
	va_end(args);
}

struct buf notes_take(struct notes *notes) {
	struct buf text = notes->text;
	size_t dropped = notes->dropped;
	notes->text = (struct buf){0};
	notes->dropped = 0;
	if (dropped > 0) {
		struct notes last = {.format = notes->format, .journal = notes->journal};
		notes_add(&last, &(struct note){.priority = LOG_WARNING},
		          "%zu of its own messages were dropped: standard error was not being read",
		          dropped);
		buf_add(&text, buf_text(&last.text), last.text.length);
		buf_finish(&last.text);
	}
	return text;
}
