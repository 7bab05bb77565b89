/*
 * What every importer works with: the source files as sections and items, and memory that lasts
 * until the import ends. The first failure is kept and later ones are ignored, so an importer
 * carries on with empty text and is asked once, at the end.
 */
#ifndef IMPORT_JOB_H
#define IMPORT_JOB_H

#include "base/buf.h"
#include "base/error.h"
#include "base/list.h"
#include "base/strv.h"
#include "config/env.h"

#define BLANKS " \t\n\r\f\v"

/* One `key=value` of a source file, or a section's header, which has no value. */
struct item {
	struct list link;
	const char *file;
	unsigned line;
	unsigned order; /* counts on through included files */
	const char *key, *value;
	const char *comment; /* the author's, as whole lines that start with `#`, or nullptr */
	bool used;           /* translated, or known to need no translation */
};

struct section {
	struct list link;
	struct item *header;
	struct list items;
};

struct job {
	const char *path;
	const char *folder; /* of `path`, absolute */
	bool alone;         /* no file but the first is read */
	bool for_terminal;  /* a Procfile is to be run now, as foreman would run it */
	int status;
	struct error *error;
	unsigned item_count;
	struct strv memory;
	size_t memory_bytes;
};

/* Steps through a file's text, cutting it into lines. */
struct source {
	const char *file;
	char *rest;
	unsigned line;
	struct buf comment; /* seen since the last item */
};

void job_finish(struct job *job);
/* `at` may be nullptr, for a fault of the whole file. */
[[gnu::format(printf, 3, 4)]] void job_fail(struct job *job, const struct item *at,
                                            const char *format, ...);

/* Zeroed memory, or nullptr. */
void *job_alloc(struct job *job, size_t size);
/* These never return nullptr. job_keep empties the buf. */
const char *job_keep(struct job *job, struct buf *text);
const char *job_copy(struct job *job, const char *text, size_t length);
[[gnu::format(printf, 2, 3)]] const char *job_printf(struct job *job, const char *format, ...);
/* The absolute path of the folder that holds `path`, with links left in it. */
const char *job_folder_of(struct job *job, const char *path);
/* These add copies, and fail the job when memory runs out. */
void job_add_word(struct job *job, struct strv *words, const char *word);
void job_split(struct job *job, const char *text, const char *separators, struct strv *words);
/* Adds the paths that match, sorted. */
void job_glob(struct job *job, const char *folder, const char *pattern, struct strv *paths);

/* The text of a file, or nullptr. */
char *job_read(struct job *job, const char *path);
/* A copy of `bytes`, or nullptr unless they are text whose lines end in '\n' alone. */
char *job_text(struct job *job, const char *path, const char *bytes, size_t size);

/* The next line without its trailing blanks, or nullptr. */
char *source_line(struct source *source);
/* Takes a line that starts with its comment sign, or an empty one. */
void source_comment(struct source *source, const char *line);
/* An item at the current line, with the comments above it. nullptr if memory ran out. */
struct item *source_item(struct job *job, struct source *source, const char *key);

struct section *section_create(struct job *job, struct list *sections, struct item *header);
/* The last item with this key, or nullptr. All with this key count as used. Accepts no section. */
struct item *section_take(struct section *section, const char *key);

static inline struct item *item_of(struct list *link) {
	return CONTAINER_OF(link, struct item, link);
}

static inline struct section *section_of(struct list *link) {
	return CONTAINER_OF(link, struct section, link);
}

/* Variables in the order that they were set. A zeroed one is empty. */
struct pairs {
	struct strv list; /* a name, then its value, and so on */
	struct env index;
};

void pairs_add(struct job *job, struct pairs *pairs, const char *name, const char *value);
/* The last value of `name`, or nullptr. */
const char *pairs_find(const struct pairs *pairs, const char *name);
void pairs_finish(struct pairs *pairs);

/* What follows `prefix`, or nullptr if `text` does not start with it. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* Whether `word` is in a list that has spaces between its words. */
bool is_one_of(const char *word, const char *list);
/* Cuts the blanks off both ends, in place. */
char *trim(char *text);

#endif
