#include "log/history_entry.h"

#include <stdlib.h>
#include <string.h>

static void add_number(struct buf *text, int64_t number) {
	buf_add_char(text, '\t');
	if (number != 0) {
		buf_add_number(text, number);
	}
}

static void add_words(struct buf *text, const char *words) {
	buf_add_char(text, '\t');
	size_t start = text->length;
	buf_add_text(text, words != nullptr ? words : "");
	if (text->length > start) {
		text_flatten(text->data + start);
	}
}

void history_entry_write(struct buf *text, const struct history_entry *entry) {
	buf_add_char(text, entry->kind);
	add_number(text, entry->time_ms);
	add_words(text, entry->name);
	add_number(text, entry->instance);
	add_number(text, entry->numbered);
	add_number(text, entry->generation);
	add_number(text, entry->pid);
	add_number(text, entry->uid);
	add_number(text, entry->login_uid);
	add_number(text, (int64_t)entry->count);
	add_number(text, (int64_t)entry->failures);
	add_words(text, entry->state);
	add_words(text, entry->role);
	add_words(text, entry->failure);
	add_words(text, entry->reason);
	add_words(text, entry->output);
	buf_add_char(text, '\n');
}

static const char *take_words(char **line) {
	const char *field = strsep(line, "\t");
	return field != nullptr ? field : "";
}

static int64_t take_number(char **line) {
	return strtoll(take_words(line), nullptr, 10);
}

bool history_entry_read(struct history_entry *entry, char *line) {
	*entry = (struct history_entry){.size = strlen(line) + 1, .kind = line[0]};
	strsep(&line, "\t");
	entry->time_ms = take_number(&line);
	entry->name = take_words(&line);
	entry->instance = (int)take_number(&line);
	entry->numbered = take_number(&line) != 0;
	entry->generation = (unsigned)take_number(&line);
	entry->pid = (int)take_number(&line);
	entry->uid = take_number(&line);
	entry->login_uid = take_number(&line);
	entry->count = (uint64_t)take_number(&line);
	entry->failures = (uint64_t)take_number(&line);
	entry->state = take_words(&line);
	entry->role = take_words(&line);
	entry->failure = take_words(&line);
	entry->reason = take_words(&line);
	bool complete = line != nullptr;
	entry->output = take_words(&line);
	return complete && entry->time_ms > 0;
}
