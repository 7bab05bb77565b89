/*
 * The work in hand while a config is loaded. Files are first read into sections and entries
 * (ini.c, load.c), each service is then built and checked alone (build.c, rules.c, launch.c), and
 * last all are checked together (links.c, clashes.c).
 */
#ifndef CONFIG_LOADER_H
#define CONFIG_LOADER_H

#include <sys/types.h>

#include "config/draft.h"

constexpr int CONFIG_LINE_MAX = 64 << 10;
constexpr int CONFIG_SIZE_MAX = 16 << 20;
constexpr int CONFIG_INCLUDE_DEPTH_MAX = 8;
constexpr int CONFIG_FILES_MAX = 10000;

struct source {
	char *path; /* as messages show it */
	char *folder;
	struct buf text; /* entries and sections point into it */
	dev_t device;
	ino_t inode;
	unsigned same_bucket; /* an earlier source in its bucket, plus one */
	bool in_progress;     /* its includes are being read */
	bool converted;       /* its text is not the file's, so its line numbers mean nothing */
};

struct location {
	unsigned source, line; /* line 0: the file as a whole */
};

struct entry {
	const char *value;
	struct location location;
	enum key_id key;
	bool faulted, warned; /* one from [defaults] is reported once, not for each service */
	bool idle;            /* it gave the service in hand no value */
};

struct section {
	const char *name;
	struct location location;
	unsigned first, count; /* of the loader's entries */
};

/* The bufs are arrays. */
struct loader {
	enum config_flags flags;
	bool wrapping; /* entries are options, and there is no source */
	struct buf sources, entries;
	struct buf services, supervisors, defaults; /* of sections; at most one for [defaults] */
	size_t size;                                /* of all files */
	uint16_t inode_buckets[256];                /* the last source in each, plus one */
	bool gave_up; /* what was read is no base for further checks */

	char **inherited; /* nullptr until a variable is used */
	struct config *config;

	struct buf notes, note_text;
	unsigned errors, warnings;
	unsigned broken_links; /* those from [defaults] count for each service */
	bool out_of_memory;
};

#define ARRAY_ITEMS(buf, type) ((type *)(void *)(buf).data)
#define ARRAY_COUNT(buf, type) ((buf).length / sizeof(type))

static inline struct source *loader_source(const struct loader *loader, size_t index) {
	return &ARRAY_ITEMS(loader->sources, struct source)[index];
}

static inline struct entry *loader_entry(const struct loader *loader, size_t index) {
	return &ARRAY_ITEMS(loader->entries, struct entry)[index];
}

static inline bool section_holds(const struct loader *loader, const struct section *section,
                                 const struct entry *entry) {
	size_t index = (size_t)(entry - loader_entry(loader, 0));
	return index >= section->first && index < section->first + section->count;
}

/* loader.c */
bool loader_append(struct loader *loader, struct buf *array, const void *item, size_t size);
char *const *loader_inherited(struct loader *loader);
/* Entry number `index` of those that apply to `section`: first from [defaults], then its own. */
struct entry *loader_entry_for(const struct loader *loader, const struct section *section,
                               size_t index);
[[gnu::format(printf, 3, 4)]] void loader_fault(struct loader *loader, struct location location,
                                                const char *format, ...);
[[gnu::format(printf, 3, 4)]] void loader_warn(struct loader *loader, struct location location,
                                               const char *format, ...);
[[gnu::format(printf, 3, 4)]] void entry_fault(struct loader *loader, struct entry *entry,
                                               const char *format, ...);
[[gnu::format(printf, 3, 4)]] void entry_warn(struct loader *loader, struct entry *entry,
                                              const char *format, ...);
/* Hands over the faults in the order of the lines, and the config if there was no error. */
struct config *loader_finish(struct loader *loader, struct faults *faults);

/* ini.c: reads a source's text from `start`; with `one_section`, no further than the next section.
 */
void ini_read(struct loader *loader, unsigned source, char *start, bool one_section);

/* name.c: how many bytes at the start of `text` are one character of a name; 0 if none is. */
size_t name_character_length(const char *text);
[[nodiscard]] int name_check(const char *name, struct error *error);

/* One service being built. */
struct build {
	struct loader *loader;
	const struct section *section;
	struct draft *draft;
	struct entry *entries[KEY_COUNT]; /* the last one for each key */
	struct key_set failed;            /* the keys that could not be read */
	bool has_variables;
};

/* build.c: makes the loader's config from its sections. `argv` is the wrapped command, or nullptr.
 */
void build_config(struct loader *loader, char *const *argv);
/* build.c: expands a value of the [supervisor] section. */
[[nodiscard]] int build_expand(struct loader *loader, const struct entry *entry, struct buf *out,
                               struct error *error);
/* rules.c: checks keys against each other, and drops defaults that do not apply. */
void rules_apply(struct build *build);
/* launch.c: finds what would make a launch fail, and fills in the env files' digest. */
void launch_check(struct build *build, struct service_config *service);
void launch_look_for_group(struct loader *loader, struct entry *entry, const char *group);
/* links.c: checks services against each other, and finds the order to start them in. */
void links_check(struct loader *loader);
/* links.c: the last `key` entry for `section` that names `name`; failing that, the last of all. */
struct entry *links_find_mention(const struct loader *loader, const struct section *section,
                                 enum key_id key, const char *name);
/* clashes.c: finds listeners that could not all be opened. */
void clashes_check(struct loader *loader);

#endif
