#include "import/outline.h"

#include <ctype.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "config/service.h"

/* Leaves room for the number that tells two equal names apart. */
constexpr int NAME_LENGTH_MAX = SERVICE_NAME_MAX - 16;

struct line {
	struct list link;
	unsigned order, serial; /* what lines are sorted by */
	const char *comment;
	const char *key;   /* nullptr: a comment alone */
	const char *value; /* nullptr: any will do */
	bool hidden;
};

/* Keys that read well in [defaults]. */
static const char *const shared_keys[] = {
	"user",          "group",    "directory", "umask",          "restart",    "restart_limit",
	"restart_delay", "grace",    "log",       "log_stderr",     "log_format", "log_max_size",
	"log_keep",      "log_mode", "stdin",     "ignore_signals", "stop_group",
};

static struct line *line_of(struct list *link) {
	return CONTAINER_OF(link, struct line, link);
}

static struct block *block_of(struct list *link) {
	return CONTAINER_OF(link, struct block, link);
}

void outline_init(struct outline *outline, struct job *job) {
	*outline =
		(struct outline){.job = job, .top.outline = outline, .defaults.outline = outline};
	list_init(&outline->top.lines);
	list_init(&outline->defaults.lines);
	list_init(&outline->services);
	list_init(&outline->notes);
}

static int compare_names(const void *a, const void *b) {
	return strcmp(a, b);
}

void outline_finish(struct outline *outline) {
	list_for_each (link, &outline->services) {
		tdelete(block_of(link)->name, &outline->names, compare_names);
	}
}

static const char *free_name(struct outline *outline, const char *wanted) {
	struct buf text = {0};
	for (const char *at = wanted; *at != '\0' && text.length < NAME_LENGTH_MAX; at++) {
		bool allowed = isalnum((unsigned char)*at) ||
		               (at != wanted && strchr("-.@+", *at) != nullptr);
		buf_add(&text, allowed ? at : "_", 1);
	}
	const char *stem = text.length > 0 ? job_keep(outline->job, &text) : "service";
	const char *name = stem;
	size_t number = outline->service_count;
	while (outline->job->status == 0 &&
	       tfind(name, &outline->names, compare_names) != nullptr) {
		name = job_printf(outline->job, "%s-%zu", stem, ++number);
	}
	return name;
}

struct block *outline_service(struct outline *outline, struct item *from, const char *name) {
	struct block *block = job_alloc(outline->job, sizeof(*block));
	if (block == nullptr) {
		return nullptr;
	}
	*block = (struct block){.outline = outline, .name = free_name(outline, name)};
	list_init(&block->lines);
	list_append(&outline->services, &block->link);
	outline->service_count++;
	if (tsearch(block->name, &outline->names, compare_names) == nullptr) {
		job_fail(outline->job, nullptr, "out of memory");
	}
	block->comment = from->comment;
	from->comment = nullptr;
	if (strcmp(name, block->name) != 0) {
		block_note(block, from, "named %s here, as its own name is taken or not allowed",
		           block->name);
	}
	return block;
}

static void add_line(struct block *block, struct item *from, struct line content) {
	struct job *job = block->outline->job;
	struct line *line = job_alloc(job, sizeof(*line));
	if (line == nullptr) {
		return;
	}
	*line = content;
	line->order = from != nullptr ? from->order : UINT_MAX;
	if (from != nullptr && from->comment != nullptr && !line->hidden) {
		line->comment = job_printf(job, "%s%s", from->comment,
		                           content.comment != nullptr ? content.comment : "");
		from->comment = nullptr;
	}
	list_append(&block->lines, &line->link);
}

static void add_on_one_line(struct buf *out, const char *text) {
	for (; *text != '\0'; text++) {
		buf_add(out, iscntrl((unsigned char)*text) && *text != '\t' ? " " : text, 1);
	}
}

void block_set(struct block *block, struct item *from, const char *key, const char *value) {
	if (strpbrk(value, "\r\n") != nullptr) {
		struct buf flat = {0};
		add_on_one_line(&flat, value);
		value = job_keep(block->outline->job, &flat);
		if (from != nullptr) {
			block_note(block, from,
			           "a value cannot hold a line break; it is now a space");
		}
	}
	add_line(block, from, (struct line){.key = key, .value = value});
}

void block_set_unless(struct block *block, struct item *from, const char *key, const char *value,
                      const char *usual) {
	if (strcmp(value, usual) == 0) {
		add_line(block, from, (struct line){.key = key, .value = value, .hidden = true});
	} else {
		block_set(block, from, key, value);
	}
}

void block_allow_any(struct block *block, const char *key) {
	add_line(block, nullptr, (struct line){.key = key, .hidden = true});
}

void block_comment(struct block *block, struct item *from, const char *lines) {
	if (lines != nullptr) {
		add_line(block, from, (struct line){.comment = lines});
	}
}

void outline_remark(struct outline *outline, const char *original, const char *text) {
	struct buf lines = {};
	buf_printf(&lines, "# Unlike %s, lastcall:\n", original);
	for (size_t length = 0; *text != '\0'; text += length + (text[length] != '\0')) {
		length = strcspn(text, "\n");
		buf_printf(&lines, "# - %.*s\n", (int)length, text);
	}
	block_comment(&outline->top, nullptr, job_keep(outline->job, &lines));
}

/* The item as it was written, less the values that may hold a secret. */
static void add_source(struct buf *out, const struct item *item) {
	add_on_one_line(out, item->key);
	bool secret = is_one_of(
		item->key, "command environment Environment SetCredential SetCredentialEncrypted");
	if (item->value != nullptr && !secret) {
		buf_add_char(out, '=');
		add_on_one_line(out, item->value);
	}
}

void block_note(struct block *block, struct item *about, const char *format, ...) {
	struct job *job = block->outline->job;
	[[gnu::cleanup(buf_finish)]] struct buf why = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&why, format, args);
	va_end(args);

	struct buf text = {0};
	add_source(&text, about);
	buf_add_text(&text, ": ");
	add_on_one_line(&text, buf_text(&why));
	text.failed |= why.failed;
	const char *said = job_keep(job, &text);
	about->used = true;
	block_comment(block, about, job_printf(job, "# NOTE %s\n", said));

	struct line *note = job_alloc(job, sizeof(*note));
	if (note != nullptr) {
		note->order = about->order;
		note->comment = job_printf(job, "%s:%u: %s\n", about->file, about->line, said);
		list_append(&block->outline->notes, &note->link);
	}
}

static struct line *find_line(struct block *block, const char *key) {
	list_for_each (link, &block->lines) {
		if (line_of(link)->key != nullptr && strcmp(line_of(link)->key, key) == 0) {
			return line_of(link);
		}
	}
	return nullptr;
}

/* The value that most services give, if any does (Boyer and Moore's vote). All must name the key.
 */
static const char *likely_majority(struct outline *outline, const char *key) {
	const char *leader = nullptr;
	size_t lead = 0;
	list_for_each (link, &outline->services) {
		const struct line *line = find_line(block_of(link), key);
		if (line == nullptr) {
			return nullptr;
		}
		if (line->value != nullptr) {
			leader = lead == 0 ? line->value : leader;
			lead = strcmp(leader, line->value) == 0 ? lead + 1 : lead - 1;
		}
	}
	return leader;
}

static bool saves_lines(struct outline *outline, const char *key, const char *value) {
	ptrdiff_t saved = -1;
	list_for_each (link, &outline->services) {
		const struct line *line = find_line(block_of(link), key);
		if (line->value != nullptr && line->comment == nullptr) {
			saved += !line->hidden - (strcmp(line->value, value) != 0);
		}
	}
	return saved > 0;
}

static void share(struct outline *outline, const char *key) {
	const char *value = likely_majority(outline, key);
	if (value == nullptr || !saves_lines(outline, key, value)) {
		return;
	}
	block_set(&outline->defaults, nullptr, key, value);
	list_for_each (link, &outline->services) {
		struct line *line = find_line(block_of(link), key);
		/* A line that its author explained stays with the explanation. */
		line->hidden = line->value == nullptr ||
		               (strcmp(line->value, value) == 0 && line->comment == nullptr);
	}
}

static int compare_lines(const void *left, const void *right) {
	const struct line *a = left, *b = right;
	if (a->order != b->order) {
		return a->order < b->order ? -1 : 1;
	}
	return (a->serial > b->serial) - (a->serial < b->serial);
}

static void write_lines(struct job *job, struct list *list, struct buf *out) {
	size_t count = 0;
	list_for_each (link, list) {
		count++;
	}
	struct line *lines = job_alloc(job, count * sizeof(*lines));
	if (lines == nullptr) {
		return;
	}
	count = 0;
	list_for_each (link, list) {
		lines[count] = *line_of(link);
		lines[count].serial = (unsigned)count;
		count += !line_of(link)->hidden;
	}
	qsort(lines, count, sizeof(*lines), compare_lines);
	for (size_t i = 0; i < count; i++) {
		buf_add_text(out, lines[i].comment != nullptr ? lines[i].comment : "");
		if (lines[i].key != nullptr) {
			buf_printf(out, "%s = %s\n", lines[i].key, lines[i].value);
		}
	}
}

static void start_paragraph(struct buf *out) {
	if (out->length > 1 && out->data[out->length - 2] != '\n') {
		buf_add_char(out, '\n');
	}
}

void outline_write(struct outline *outline, struct buf *config, struct buf *notes) {
	struct job *job = outline->job;
	for (size_t i = 0; i < COUNT_OF(shared_keys); i++) {
		share(outline, shared_keys[i]);
	}
	write_lines(job, &outline->top.lines, config);
	if (!list_empty(&outline->defaults.lines)) {
		start_paragraph(config);
		buf_add_text(config, "[defaults]\n");
		write_lines(job, &outline->defaults.lines, config);
	}
	list_for_each (link, &outline->services) {
		struct block *block = block_of(link);
		start_paragraph(config);
		buf_printf(config, "%s[service %s]\n",
		           block->comment != nullptr ? block->comment : "", block->name);
		write_lines(job, &block->lines, config);
	}
	if (outline->last_comment != nullptr) {
		start_paragraph(config);
		buf_add_text(config, outline->last_comment);
	}
	write_lines(job, &outline->notes, notes);
}
