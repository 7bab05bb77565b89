/* The loader's own upkeep, and the faults that it gathers. */
#include "config/loader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "config/env.h"

constexpr int NOTES_MAX = 1000;

struct note {
	struct location location;
	size_t start, length; /* in note_text */
};

bool loader_append(struct loader *loader, struct buf *array, const void *item, size_t size) {
	buf_add(array, item, size);
	loader->out_of_memory |= array->failed;
	return !array->failed;
}

char *const *loader_inherited(struct loader *loader) {
	if (loader->inherited == nullptr) {
		loader->inherited = env_inherit();
		loader->out_of_memory |= loader->inherited == nullptr;
	}
	return loader->inherited;
}

struct entry *loader_entry_for(const struct loader *loader, const struct section *section,
                               size_t index) {
	if (loader->defaults.length > 0) {
		const struct section *defaults = ARRAY_ITEMS(loader->defaults, struct section);
		if (index < defaults->count) {
			return loader_entry(loader, defaults->first + index);
		}
		index -= defaults->count;
	}
	return index < section->count ? loader_entry(loader, section->first + index) : nullptr;
}

static void add_origin(struct loader *loader, struct location location, struct buf *text) {
	if (location.source < ARRAY_COUNT(loader->sources, struct source)) {
		const struct source *source = loader_source(loader, location.source);
		buf_add_text(text, source->path);
		buf_printf(text, location.line > 0 && !source->converted ? ":%u: " : ": ",
		           location.line);
	}
}

[[gnu::format(printf, 5, 0)]]
static void add_note(struct loader *loader, bool is_error, struct location location,
                     const struct entry *entry, const char *format, va_list args) {
	if (++*(is_error ? &loader->errors : &loader->warnings) > NOTES_MAX) {
		return;
	}
	struct buf *text = &loader->note_text;
	struct note note = {.location = location, .start = text->length};
	add_origin(loader, location, text);
	buf_add_text(text, is_error ? "" : "warning: ");
	if (entry != nullptr) {
		const char *name = config_keys[entry->key].name;
		buf_printf(text, "%s: ", loader->wrapping ? key_option(name).text : name);
	}
	buf_vprintf(text, format, args);
	/* A note quotes the file, yet must stay one line and leave the terminal alone. */
	for (size_t i = note.start; i < text->length; i++) {
		if (iscntrl((unsigned char)text->data[i]) && text->data[i] != '\t') {
			text->data[i] = '?';
		}
	}
	buf_add_char(text, '\n');
	note.length = text->length - note.start;
	loader->out_of_memory |= text->failed;
	if (!text->failed) {
		loader_append(loader, &loader->notes, &note, sizeof(note));
	}
}

void loader_fault(struct loader *loader, struct location location, const char *format, ...) {
	va_list args;
	va_start(args, format);
	add_note(loader, true, location, nullptr, format, args);
	va_end(args);
}

void loader_warn(struct loader *loader, struct location location, const char *format, ...) {
	va_list args;
	va_start(args, format);
	add_note(loader, false, location, nullptr, format, args);
	va_end(args);
}

void entry_fault(struct loader *loader, struct entry *entry, const char *format, ...) {
	va_list args;
	va_start(args, format);
	if (!entry->faulted) {
		add_note(loader, true, entry->location, entry, format, args);
	}
	entry->faulted = true;
	va_end(args);
}

void entry_warn(struct loader *loader, struct entry *entry, const char *format, ...) {
	va_list args;
	va_start(args, format);
	if (!entry->warned) {
		add_note(loader, false, entry->location, entry, format, args);
	}
	entry->warned = true;
	va_end(args);
}

static int compare_notes(const void *left, const void *right) {
	const struct note *a = left, *b = right;
	if (a->location.source != b->location.source) {
		return a->location.source < b->location.source ? -1 : 1;
	}
	if (a->location.line != b->location.line) {
		return a->location.line < b->location.line ? -1 : 1;
	}
	return a->start < b->start ? -1 : 1;
}

static void hand_over_notes(struct loader *loader, struct faults *faults) {
	struct note *notes = ARRAY_ITEMS(loader->notes, struct note);
	size_t count = ARRAY_COUNT(loader->notes, struct note);
	if (count > 0) {
		qsort(notes, count, sizeof(*notes), compare_notes);
	}
	for (size_t i = 0; i < count; i++) {
		buf_add(&faults->text, loader->note_text.data + notes[i].start, notes[i].length);
	}
	if (loader->out_of_memory) {
		add_origin(loader, (struct location){0}, &faults->text);
		buf_add_text(&faults->text, "out of memory\n");
		loader->errors++;
	} else if (loader->errors + loader->warnings > count) {
		add_origin(loader, (struct location){0}, &faults->text);
		buf_printf(&faults->text, "%zu more are not shown\n",
		           loader->errors + loader->warnings - count);
	}
	faults->errors += loader->errors;
	faults->warnings += loader->warnings;
}

struct config *loader_finish(struct loader *loader, struct faults *faults) {
	hand_over_notes(loader, faults);
	for (size_t i = 0; i < ARRAY_COUNT(loader->sources, struct source); i++) {
		struct source *source = loader_source(loader, i);
		free(source->path);
		free(source->folder);
		buf_finish(&source->text);
	}
	struct buf *arrays[] = {&loader->sources,     &loader->entries,  &loader->services,
	                        &loader->supervisors, &loader->defaults, &loader->notes,
	                        &loader->note_text};
	for (size_t i = 0; i < COUNT_OF(arrays); i++) {
		buf_finish(arrays[i]);
	}
	free(loader->inherited);
	if (loader->errors > 0) {
		config_destroy(loader->config);
		return nullptr;
	}
	return loader->config;
}
