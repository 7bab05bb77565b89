/* The new config while it is put together, and how it is laid out. */
#ifndef IMPORT_OUTLINE_H
#define IMPORT_OUTLINE_H

#include "import/job.h"

/* The lines of one section. Each comes out where its item stood; those with none come last. */
struct block {
	struct list link;
	struct outline *outline;
	const char *name;
	const char *comment; /* above the header, or nullptr */
	struct list lines;
};

struct outline {
	struct job *job;
	struct block top; /* comments only */
	struct block defaults;
	struct list services;
	size_t service_count;
	void *names; /* a tsearch tree */
	const char *last_comment;
	struct list notes;
};

void outline_init(struct outline *outline, struct job *job);
void outline_finish(struct outline *outline);
/* A service called as nearly `name` as is allowed and still free. nullptr if memory ran out. */
struct block *outline_service(struct outline *outline, struct item *from, const char *name);
/* Moves what the services share to [defaults], and writes it all out. */
void outline_write(struct outline *outline, struct buf *config, struct buf *notes);

/* `value` is in the config's own syntax: see quote.h. `from` may be nullptr. */
void block_set(struct block *block, struct item *from, const char *key, const char *value);
/* As block_set, but left out if it equals `usual`, unless [defaults] comes to say otherwise. */
void block_set_unless(struct block *block, struct item *from, const char *key, const char *value,
                      const char *usual);
/* The key makes no difference to this service, so [defaults] may hold any value. */
void block_allow_any(struct block *block, const char *key);
/* Whole lines that start with `#`, or nullptr. */
void block_comment(struct block *block, struct item *from, const char *lines);
/* A comment at the top on what differs for every service. `text` has a line for each point. */
void outline_remark(struct outline *outline, const char *original, const char *text);
/* Says what differs from the original: as a comment here, and as a note for stderr. */
[[gnu::format(printf, 3, 4)]] void block_note(struct block *block, struct item *about,
                                              const char *format, ...);

#endif
