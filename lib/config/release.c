#include "config/release.h"

#include <errno.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "config/draft_parse.h"
#include "config/envfile.h"
#include "config/release_internal.h"
#include "config/value.h"
#include "config/words.h"

/* Every release that exists, so that the instances of a service share theirs. */
static void *releases;

static int compare_releases(const void *left, const void *right) {
	const struct pins *a = left, *b = right;
	if (a->settings != b->settings) {
		return (uintptr_t)a->settings < (uintptr_t)b->settings ? -1 : 1;
	}
	return (a->config.release > b->config.release) - (a->config.release < b->config.release);
}

struct service_config *release_find(struct service_config *settings, uint64_t id) {
	struct pins key = {.config.release = id, .settings = settings};
	struct pins **found = tfind(&key, &releases, compare_releases);
	return found != nullptr ? service_config_ref(&(*found)->config) : nullptr;
}

void release_contents_finish(struct release_contents *contents) {
	symlinks_finish(&contents->symlinks);
	strv_finish(&contents->env_texts);
}

void release_destroy(struct service_config *release) {
	struct pins *self = release->pins;
	tdelete(self, &releases, compare_releases);
	release_contents_finish(&self->contents);
	service_config_unref(self->settings);
	free(self);
}

static uint64_t add_texts(uint64_t hash, const struct strv *texts) {
	for (size_t i = 0; i < texts->count; i++) {
		hash = hash_add(hash, texts->items[i], strlen(texts->items[i]) + 1);
	}
	return hash;
}

static const char *last_part(const char *path) {
	return strrchr(path, '/') + 1;
}

/* `current` says more about a release than a link that only leads to another disk. */
static size_t choose_main_pin(const struct release_contents *contents) {
	const struct symlinks *pins = &contents->symlinks;
	size_t chosen = SIZE_MAX;
	int best = -1;
	for (size_t i = 0; i + contents->unwritten < pins->links.count; i++) {
		const char *name = last_part(pins->links.items[i]);
		int rank = (strcmp(name, "current") == 0) +
		           (strcmp(name, last_part(pins->targets.items[i])) != 0);
		if (rank > best) {
			best = rank;
			chosen = i;
		}
	}
	return chosen;
}

/* Returns 0 without memory. A fault in a file is for the launch to report. */
static uint64_t fingerprint_with(const struct service_config *settings, const struct strv *texts) {
	[[gnu::cleanup(buf_finish)]] struct buf digests = {0};
	struct error error;
	for (size_t i = 0; i < texts->count && settings->shared->env_files[i] != nullptr; i++) {
		if (envfile_digest(settings->shared->env_files[i], texts->items[i], &digests,
		                   &error) == -ENOMEM) {
			return 0;
		}
	}
	struct service_config reread = *settings;
	reread.file_variables = nullptr;
	if (service_set_file_variables(&reread, &digests, settings) < 0) {
		return 0;
	}
	uint64_t fingerprint = settings->fingerprint;
	if (reread.file_variables != settings->file_variables) {
		[[gnu::cleanup(draft_finish)]] struct draft draft;
		draft_init(&draft);
		fingerprint = service_fingerprint(&reread, &draft.blank);
	}
	if (reread.file_variables != nullptr && --reread.file_variables->references == 0) {
		free(reread.file_variables);
	}
	return fingerprint;
}

uint64_t release_fingerprint(const struct service_config *release) {
	return release->pins != nullptr ? release->pins->fingerprint : release->fingerprint;
}

struct service_config *release_make(struct service_config *settings,
                                    struct release_contents *contents) {
	if (contents->symlinks.links.count == 0 && contents->env_texts.count == 0) {
		return service_config_ref(settings);
	}
	uint64_t fingerprint = fingerprint_with(settings, &contents->env_texts);
	if (fingerprint == 0) {
		return nullptr;
	}
	uint64_t id = hash_add_number(HASH_START, fingerprint);
	id = add_texts(add_texts(id, &contents->symlinks.links), &contents->symlinks.targets);
	id = add_texts(id, &contents->env_texts) | 1; /* records use 0 for none */
	struct service_config *known = release_find(settings, id);
	struct pins *made = known == nullptr ? malloc(sizeof(*made)) : nullptr;
	if (made == nullptr) {
		return known;
	}
	*made = (struct pins){*settings, settings, *contents, fingerprint,
	                      choose_main_pin(contents)};
	made->config.references = 1;
	made->config.release = id;
	made->config.pins = made;
	if (tsearch(made, &releases, compare_releases) == nullptr) {
		free(made);
		return nullptr;
	}
	*contents = (struct release_contents){0};
	service_config_ref(settings);
	return &made->config;
}

struct service_config *release_settings(struct service_config *release) {
	return release->pins != nullptr ? release->pins->settings : release;
}

struct service_config *release_rebase(struct service_config *release,
                                      struct service_config *settings) {
	settings = release_settings(settings);
	if (release->pins == nullptr) {
		return service_config_ref(settings);
	}
	[[gnu::cleanup(release_contents_finish)]] struct release_contents copy = {0};
	const struct release_contents *contents = &release->pins->contents;
	struct service_config *made = release_find(settings, release->release);
	if (made != nullptr) {
		return made;
	}
	copy.unwritten = contents->unwritten;
	int status = symlinks_copy(&copy.symlinks, &contents->symlinks);
	for (size_t i = 0; status == 0 && i < contents->env_texts.count; i++) {
		status = strv_add(&copy.env_texts, contents->env_texts.items[i]);
	}
	made = status == 0 ? release_make(settings, &copy) : nullptr;
	return made != nullptr ? made : service_config_ref(release);
}

static bool has_links(const struct service_config *release) {
	return release->pins != nullptr && release->pins->contents.symlinks.links.count > 0;
}

static bool has_main_pin(const struct service_config *release) {
	return release->pins != nullptr && release->pins->main_pin != SIZE_MAX;
}

const char *release_folder(const struct service_config *release) {
	const struct pins *self = release->pins;
	return has_main_pin(release) ? self->contents.symlinks.targets.items[self->main_pin]
	                             : nullptr;
}

const char *release_name(const struct service_config *release) {
	const char *name = has_main_pin(release) ? last_part(release_folder(release)) : nullptr;
	return name != nullptr && strcmp(name, last_part(release_link(release))) != 0 ? name
	                                                                              : nullptr;
}

const char *release_link(const struct service_config *release) {
	const struct pins *self = release->pins;
	return has_main_pin(release) ? self->contents.symlinks.links.items[self->main_pin]
	                             : nullptr;
}

bool release_link_moved(const struct service_config *release, struct buf *target) {
	char now[PATH_MAX];
	if (!has_main_pin(release) ||
	    !symlinks_moved(&release->pins->contents.symlinks, release->pins->main_pin)) {
		return false;
	}
	buf_add_text(target, realpath(release_link(release), now) != nullptr ? now : "nothing");
	return true;
}

const char *release_env_text(const struct service_config *release, size_t index) {
	const struct pins *self = release->pins;
	return self != nullptr && index < self->contents.env_texts.count
	               ? self->contents.env_texts.items[index]
	               : nullptr;
}

/*
 * A server goes on opening files by the paths that it was given, as gunicorn does for each new
 * worker. Through the link, it would load a release that has not passed, or has been rejected.
 */
static size_t always_resolved(const struct service_config *release) {
	bool transparent = release->argv != nullptr && release->listen_count == 0;
	return !release->completes && !transparent && release_name(release) != nullptr
	               ? release->pins->main_pin
	               : SIZE_MAX;
}

const char *release_path(const struct service_config *release, const char *text,
                         struct buf *scratch) {
	if (text == nullptr || !has_links(release) || strchr(text, '/') == nullptr) {
		return text;
	}
	buf_clear(scratch);
	bool replaced = symlinks_apply(&release->pins->contents.symlinks, always_resolved(release),
	                               release->shared->directory, text, scratch);
	return scratch->failed ? nullptr : replaced ? scratch->data : text;
}

int release_paths(const struct service_config *release, char **list, struct strv *owned) {
	bool moved = always_resolved(release) != SIZE_MAX;
	for (size_t i = 0; has_links(release) && i < release->pins->contents.symlinks.links.count;
	     i++) {
		moved = moved || symlinks_moved(&release->pins->contents.symlinks, i);
	}
	[[gnu::cleanup(buf_finish)]] struct buf scratch = {0};
	for (; moved && *list != nullptr; list++) {
		const char *text = release_path(release, *list, &scratch);
		if (text == nullptr || (text != *list && strv_add(owned, text) < 0)) {
			return -ENOMEM;
		}
		*list = text != *list ? owned->items[owned->count - 1] : *list;
	}
	return 0;
}

/* The words are "link LINK TARGET" (or "path ..." if unwritten) for each pin, and then "env TEXT"
 * for each file. */
void release_save(const struct service_config *release, struct buf *text) {
	if (release->pins == nullptr) {
		return;
	}
	const struct release_contents *contents = &release->pins->contents;
	for (size_t i = 0; i < contents->symlinks.links.count; i++) {
		bool written = i + contents->unwritten < contents->symlinks.links.count;
		buf_add_text(text, written ? " link " : " path ");
		words_quote(text, contents->symlinks.links.items[i]);
		buf_add_char(text, ' ');
		words_quote(text, contents->symlinks.targets.items[i]);
	}
	for (size_t i = 0; i < contents->env_texts.count; i++) {
		buf_add_text(text, " env ");
		words_quote(text, contents->env_texts.items[i]);
	}
}

int release_restore(struct service_config *settings, const char *text,
                    struct service_config **release, struct error *error) {
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	[[gnu::cleanup(release_contents_finish)]] struct release_contents contents = {0};
	int status = words_split(text, &words, error);
	for (size_t at = 0; status == 0 && at < words.count;) {
		char **word = words.items + at;
		bool unwritten = strcmp(word[0], "path") == 0;
		if ((unwritten || strcmp(word[0], "link") == 0) && at + 2 < words.count &&
		    word[1][0] == '/' && word[2][0] == '/' &&
		    contents.symlinks.links.count < SYMLINKS_MAX) {
			status = symlinks_add(&contents.symlinks, word[1], word[2]);
			contents.unwritten += unwritten;
			at += 3;
		} else if (strcmp(word[0], "env") == 0 && at + 1 < words.count) {
			status = strv_add(&contents.env_texts, word[1]);
			at += 2;
		} else {
			status = -EINVAL;
		}
	}
	if (status < 0 && status != -ENOMEM) {
		return error_set(error, EBADMSG, "a saved release of %s is damaged",
		                 settings->name);
	}
	*release = status == 0 ? release_make(release_settings(settings), &contents) : nullptr;
	return *release != nullptr ? 0 : error_no_memory(error);
}
