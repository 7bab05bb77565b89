#include "import/job.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "config/path.h"
#include "config/textfile.h"
#include "import/quote.h"

constexpr size_t FILE_BYTES_MAX = (size_t)16 << 20;
/* Variables that name each other can multiply a small file. */
constexpr size_t MEMORY_BYTES_MAX = (size_t)256 << 20;

void job_finish(struct job *job) {
	strv_finish(&job->memory);
}

void job_fail(struct job *job, const struct item *at, const char *format, ...) {
	if (job->status < 0) {
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	job->status = at != nullptr
	                      ? error_set(job->error, EINVAL, "%s:%u: %s", at->file, at->line,
	                                  buf_text(&text))
	                      : error_set(job->error, EINVAL, "%s: %s", job->path, buf_text(&text));
}

static void run_out_of_memory(struct job *job) {
	if (job->status == 0) {
		job->status = error_no_memory(job->error);
	}
}

void *job_alloc(struct job *job, size_t size) {
	job->memory_bytes += size;
	if (job->memory_bytes > MEMORY_BYTES_MAX) {
		job_fail(job, nullptr, "the new config would be too large; import it in parts");
		return nullptr;
	}
	char *block = calloc(1, size + 1);
	if (strv_take(&job->memory, block) < 0) {
		run_out_of_memory(job);
		return nullptr;
	}
	return block;
}

const char *job_copy(struct job *job, const char *text, size_t length) {
	char *copy = job_alloc(job, length + 1);
	return copy != nullptr ? memcpy(copy, text, length) : "";
}

const char *job_keep(struct job *job, struct buf *text) {
	if (text->failed) {
		run_out_of_memory(job);
	}
	const char *kept = job_copy(job, buf_text(text), text->length);
	buf_finish(text);
	return kept;
}

const char *job_printf(struct job *job, const char *format, ...) {
	struct buf text = {0};
	va_list args;
	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	return job_keep(job, &text);
}

const char *job_folder_of(struct job *job, const char *path) {
	struct buf whole = {0};
	struct error why;
	if (path_resolve(nullptr, path, &whole, &why) < 0) {
		job_fail(job, nullptr, "%s", why.text);
	}
	const char *kept = job_keep(job, &whole), *slash = strrchr(kept, '/');
	return slash != nullptr && slash != kept ? job_copy(job, kept, (size_t)(slash - kept))
	                                         : "/";
}

void job_add_word(struct job *job, struct strv *words, const char *word) {
	if (strv_add(words, word) < 0) {
		run_out_of_memory(job);
	}
}

void job_split(struct job *job, const char *text, const char *separators, struct strv *words) {
	while (*(text += strspn(text, separators)) != '\0') {
		size_t length = strcspn(text, separators);
		job_add_word(job, words, job_copy(job, text, length));
		text += length;
	}
}

void job_glob(struct job *job, const char *folder, const char *pattern, struct strv *paths) {
	if (job->alone) {
		return;
	}
	struct buf whole = {0};
	if (pattern[0] != '/') {
		buf_add_escaped(&whole, folder, "*?[\\");
		buf_add_char(&whole, '/');
	}
	buf_add_text(&whole, pattern);
	glob_t found = {0};
	if (glob(job_keep(job, &whole), 0, nullptr, &found) == GLOB_NOSPACE) {
		run_out_of_memory(job);
	}
	for (size_t i = 0; i < found.gl_pathc; i++) {
		job_add_word(job, paths, found.gl_pathv[i]);
	}
	globfree(&found);
}

char *job_text(struct job *job, const char *path, const char *bytes, size_t size) {
	char *text = job_alloc(job, size + 1);
	if (text != nullptr && strcspn(memcpy(text, bytes, size), MARKS "\r") != size) {
		job->status = error_set(job->error, EINVAL, "%s: this is not a text file", path);
		return nullptr;
	}
	return text;
}

char *job_read(struct job *job, const char *path) {
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	/* Only the file that the user named may be a pipe. */
	struct textfile file = {.path = path,
	                        .size_max = FILE_BYTES_MAX,
	                        .may_wait = path == job->path && !job->for_terminal};
	int status = textfile_read(&file, &text, job->error);
	if (status < 0) {
		job->status = error_wrap(job->error, -status, "%s", path);
		return nullptr;
	}
	return job_text(job, path, buf_text(&text), text.length);
}

char *source_line(struct source *source) {
	if (source->rest == nullptr || source->rest[0] == '\0') {
		return nullptr;
	}
	char *line = strsep(&source->rest, "\n");
	source->line++;
	trim(line);
	return line;
}

void source_comment(struct source *source, const char *line) {
	struct buf *comment = &source->comment;
	if (line[0] != '\0') {
		buf_printf(comment, "#%s\n", line + 1);
	} else if (comment->length > 1 && comment->data[comment->length - 2] != '\n') {
		buf_add_char(comment, '\n');
	}
}

struct item *source_item(struct job *job, struct source *source, const char *key) {
	const char *comment =
		source->comment.length > 0 ? job_keep(job, &source->comment) : nullptr;
	struct item *item = job_alloc(job, sizeof(*item));
	if (item != nullptr) {
		*item = (struct item){.file = source->file,
		                      .line = source->line,
		                      .order = ++job->item_count,
		                      .key = key,
		                      .comment = comment};
	}
	return item;
}

struct section *section_create(struct job *job, struct list *sections, struct item *header) {
	struct section *section = header != nullptr ? job_alloc(job, sizeof(*section)) : nullptr;
	if (section != nullptr) {
		section->header = header;
		list_init(&section->items);
		list_append(sections, &section->link);
	}
	return section;
}

struct item *section_take(struct section *section, const char *key) {
	struct item *last = nullptr;
	if (section == nullptr) {
		return nullptr;
	}
	list_for_each (link, &section->items) {
		if (strcmp(item_of(link)->key, key) == 0) {
			last = item_of(link);
			last->used = true;
		}
	}
	return last;
}

void pairs_add(struct job *job, struct pairs *pairs, const char *name, const char *value) {
	job_add_word(job, &pairs->list, name);
	job_add_word(job, &pairs->list, value);
	const char *entry = job_printf(job, "%s=%s", name, value);
	if (job->status == 0 && env_put(&pairs->index, (char *)entry) < 0) {
		run_out_of_memory(job);
	}
}

const char *pairs_find(const struct pairs *pairs, const char *name) {
	return env_get(&pairs->index, name);
}

void pairs_finish(struct pairs *pairs) {
	strv_finish(&pairs->list);
	env_finish(&pairs->index);
}

const char *after_prefix(const char *text, const char *prefix) {
	size_t length = strlen(prefix);
	return strncmp(text, prefix, length) == 0 ? text + length : nullptr;
}

bool has_suffix(const char *text, const char *suffix) {
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool is_one_of(const char *word, const char *list) {
	while (*list != '\0') {
		size_t length = strcspn(list, " ");
		if (strncmp(word, list, length) == 0 && word[length] == '\0') {
			return true;
		}
		list += length + (list[length] == ' ');
	}
	return false;
}

char *trim(char *text) {
	text[trimmed_length(text, strlen(text))] = '\0';
	return text + blanks_length(text);
}
