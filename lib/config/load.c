/* Finds and reads a config's files. */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "config/loader.h"
#include "config/path.h"
#include "config/textfile.h"

#define WILDCARDS "*?["

static config_converter *converter;

void config_set_converter(config_converter *convert) {
	converter = convert;
}

const char *config_locate(const char *given) {
	static const char *const usual[] = {"./lastcall.ini", "/etc/lastcall/lastcall.ini"};
	for (size_t i = 0; given == nullptr && i < COUNT_OF(usual); i++) {
		given = access(usual[i], F_OK) == 0 ? usual[i] : nullptr;
	}
	return given;
}

/* Adds a source with no text yet. `absolute` gets its path. Returns its index, or -1. */
static ptrdiff_t add_source(struct loader *loader, const char *path, struct buf *absolute) {
	struct location location = {(unsigned)ARRAY_COUNT(loader->sources, struct source), 0};
	struct source source = {.path = strdup(path)};
	if (source.path == nullptr ||
	    !loader_append(loader, &loader->sources, &source, sizeof(source))) {
		free(source.path);
		loader->out_of_memory = true;
		return -1;
	}
	struct error error;
	if (path_resolve(nullptr, path, absolute, &error) < 0) {
		loader_fault(loader, location, "%s", error.text);
		return -1;
	}
	size_t length = (size_t)(strrchr(absolute->data, '/') - absolute->data);
	char *folder = strndup(absolute->data, length > 0 ? length : 1);
	loader_source(loader, location.source)->folder = folder;
	loader->out_of_memory |= folder == nullptr;
	return folder != nullptr ? (ptrdiff_t)location.source : -1;
}

static int read_source(struct loader *loader, size_t index, struct error *error) {
	struct source *source = loader_source(loader, index);
	struct textfile file = {
		.path = source->path,
		.size_max = CONFIG_SIZE_MAX,
		/* As in `lastcall import FILE | lastcall check -c /dev/stdin`. */
		.may_wait = index == 0 && (loader->flags & CONFIG_LOOK_AROUND),
	};
	int status = textfile_read(&file, &source->text, error);
	source->device = file.device;
	source->inode = file.inode;
	loader->size += source->text.length;
	if (status == 0 && loader->size > CONFIG_SIZE_MAX) {
		status = error_set(error, EFBIG,
		                   "the config's files are too large; the limit is %d MiB in all",
		                   CONFIG_SIZE_MAX >> 20);
	}
	if (status < 0 && (index == 0 || file.faulty_line > 0)) {
		loader_fault(loader, (struct location){(unsigned)index, file.faulty_line}, "%s",
		             error->text);
		error->text[0] = '\0';
	}
	/* With a file unread, every service that needs one of its own would look faulty too. */
	loader->gave_up |= status < 0 && status != -ENOENT;
	return status;
}

/* An earlier source that is the same file. If there is none, it records this one and gives nullptr.
 */
static const struct source *find_twin(struct loader *loader, size_t index) {
	struct source *source = loader_source(loader, index);
	uint16_t *bucket = &loader->inode_buckets[source->inode % COUNT_OF(loader->inode_buckets)];
	for (unsigned at = *bucket; at > 0; at = loader_source(loader, at - 1)->same_bucket) {
		const struct source *other = loader_source(loader, at - 1);
		if (other->inode == source->inode && other->device == source->device) {
			return other;
		}
	}
	source->same_bucket = *bucket;
	*bucket = (uint16_t)(index + 1);
	return nullptr;
}

// NOLINTBEGIN(misc-no-recursion): includes nest, to CONFIG_INCLUDE_DEPTH_MAX.
static void parse_source(struct loader *loader, size_t index, unsigned depth);

static void include_file(struct loader *loader, struct location location, const char *path,
                         bool matched, unsigned depth) {
	if (ARRAY_COUNT(loader->sources, struct source) > CONFIG_FILES_MAX) {
		loader_fault(loader, location, "include: there may be at most %d files",
		             CONFIG_FILES_MAX);
		loader->gave_up = true;
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf absolute = {0};
	struct error error;
	ptrdiff_t index = add_source(loader, path, &absolute);
	if (index < 0) {
		return;
	}
	if (read_source(loader, (size_t)index, &error) < 0) {
		if (error.text[0] != '\0') {
			loader_fault(loader, location, "include: %s: %s", path, error.text);
		}
		return;
	}
	/* A file is read once. `*.ini` may well match the file that holds it. */
	const struct source *twin = find_twin(loader, (size_t)index);
	if (twin != nullptr && twin->in_progress && !matched) {
		loader_fault(loader, location,
		             "include: %s is already being read, so the includes form a cycle",
		             path);
	} else if (twin == nullptr && depth > CONFIG_INCLUDE_DEPTH_MAX) {
		loader_fault(loader, location,
		             "include: includes are nested too deep; the limit is %d",
		             CONFIG_INCLUDE_DEPTH_MAX);
	} else if (twin == nullptr) {
		parse_source(loader, (size_t)index, depth);
	}
}

static int make_pattern(const char *folder, const char *written, struct buf *pattern,
                        struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf escaped = {0};
	buf_add_escaped(&escaped, folder, WILDCARDS "\\");
	return escaped.failed ? error_no_memory(error)
	                      : path_resolve(escaped.data, written, pattern, error);
}

/* A folder that cannot be listed must not read as one whose services were all removed. */
static int is_fatal_for_glob(const char *folder, int code) {
	return code != ENOENT && code != ENOTDIR;
}

static int include_matches(struct loader *loader, struct location location, const char *pattern,
                           unsigned depth, struct error *error) {
	glob_t found = {0};
	int status = glob(pattern, GLOB_MARK, is_fatal_for_glob, &found);
	for (size_t i = 0; status == 0 && i < found.gl_pathc && !loader->gave_up; i++) {
		const char *path = found.gl_pathv[i];
		if (path[strlen(path) - 1] != '/') {
			include_file(loader, location, path, true, depth);
		}
	}
	globfree(&found);
	if (status == GLOB_ABORTED) {
		return error_set(error, EIO,
		                 "cannot list the folders of %s; check their permissions", pattern);
	}
	return status == GLOB_NOSPACE ? error_no_memory(error) : 0;
}

static int include(struct loader *loader, struct entry entry, unsigned depth, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf written = {0};
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	int status = build_expand(loader, &entry, &written, error);
	if (status < 0 || written.length == 0) {
		return status;
	}
	const char *folder = loader_source(loader, entry.location.source)->folder;
	if (strpbrk(written.data, WILDCARDS) != nullptr) {
		status = make_pattern(folder, written.data, &path, error);
		return status < 0
		               ? status
		               : include_matches(loader, entry.location, path.data, depth, error);
	}
	status = path_resolve(folder, written.data, &path, error);
	if (status == 0) {
		include_file(loader, entry.location, path.data, false, depth);
	}
	return status;
}

static void parse_source(struct loader *loader, size_t index, unsigned depth) {
	size_t first = ARRAY_COUNT(loader->entries, struct entry);
	ini_read(loader, (unsigned)index, loader_source(loader, index)->text.data, false);
	size_t end = ARRAY_COUNT(loader->entries, struct entry);
	loader_source(loader, index)->in_progress = true;
	for (size_t i = first; i < end && !loader->gave_up; i++) {
		struct error error;
		if (loader_entry(loader, i)->key == KEY_INCLUDE &&
		    include(loader, *loader_entry(loader, i), depth + 1, &error) < 0) {
			entry_fault(loader, loader_entry(loader, i), "%s", error.text);
		}
	}
	loader_source(loader, index)->in_progress = false;
}
// NOLINTEND(misc-no-recursion)

static void check_not_empty(struct loader *loader) {
	if (loader->services.length > 0 || loader->errors > 0) {
		return;
	}
	/* An empty file is more often a failed copy than a wish to stop everything. */
	if (loader->supervisors.length == 0) {
		loader_fault(loader, (struct location){0, 1},
		             "there is no service; add a [service NAME] section with a command");
	} else {
		loader_warn(loader, (struct location){0, 1}, "there is no service");
	}
}

/* Returns whether there is text to parse. A converter's messages name their own lines. */
static bool read_main_source(struct loader *loader, struct faults *faults) {
	struct source *source = loader_source(loader, 0);
	struct error error;
	int status = converter != nullptr
	                     ? converter(source->path, &source->text, &faults->text, &error)
	                     : 0;
	if (status < 0) {
		buf_printf(&faults->text, "%s\n", error.text);
		faults->errors++;
	}
	source->converted = status > 0;
	return status > 0 || (status == 0 && read_source(loader, 0, &error) == 0);
}

struct config *config_load(const char *path, enum config_flags flags, struct faults *faults) {
	struct loader loader = {.flags = flags};
	[[gnu::cleanup(buf_finish)]] struct buf absolute = {0};
	if (add_source(&loader, path, &absolute) == 0 && read_main_source(&loader, faults)) {
		find_twin(&loader, 0);
		parse_source(&loader, 0, 0);
		check_not_empty(&loader);
		build_config(&loader, nullptr);
	}
	if (loader.config != nullptr) {
		loader.config->path = buf_take(&absolute);
	}
	return loader_finish(&loader, faults);
}

/* The start of the line that opens [supervisor], found without reading the other sections. */
static char *find_supervisor(char *text) {
	for (char *at = text; at != nullptr && (at = strchr(at, '[')) != nullptr; at++) {
		const char *kind = at + 1 + blanks_length(at + 1);
		if (strncasecmp(kind, "supervisor", strlen("supervisor")) == 0) {
			size_t before = trimmed_length(text, (size_t)(at - text));
			if (before == 0 || text[before - 1] == '\n') {
				return at;
			}
		}
	}
	return nullptr;
}

char *config_peek_socket(const char *path) {
	struct loader loader = {0};
	[[gnu::cleanup(buf_finish)]] struct buf absolute = {0};
	[[gnu::cleanup(buf_finish)]] struct buf written = {0};
	[[gnu::cleanup(buf_finish)]] struct buf socket = {0};
	struct error error;
	bool found = false;
	if (add_source(&loader, path, &absolute) == 0 && read_source(&loader, 0, &error) == 0) {
		ini_read(&loader, 0, find_supervisor(loader_source(&loader, 0)->text.data), true);
	}
	for (size_t i = 0; i < ARRAY_COUNT(loader.entries, struct entry); i++) {
		const struct entry *entry = loader_entry(&loader, i);
		if (entry->key == KEY_SOCKET) {
			found = build_expand(&loader, entry, &written, &error) == 0 &&
			        written.length > 0 &&
			        path_resolve(loader_source(&loader, 0)->folder, written.data,
			                     &socket, &error) == 0;
		}
	}
	struct faults overlooked = {0};
	loader_finish(&loader, &overlooked);
	buf_finish(&overlooked.text);
	return found ? buf_take(&socket) : nullptr;
}
