/*
 * Each entry is three strings that end in NUL: the fingerprint in hex, the name, the settings. A
 * service's latest settings come first. The file ends with a hash of all that is before it.
 */
#include "supervisor/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "os/folder.h"
#include "supervisor/supervisor.h"

#define SETTINGS_FILE "services"

static void add_entry(struct buf *file, const struct service_config *config) {
	buf_printf(file, "%" PRIx64 "%c%s%c", config->fingerprint, '\0', config->name, '\0');
	service_config_save(config, file);
	buf_add_char(file, '\0');
}

/* Neighbouring slots mostly agree, and an entry too many does no harm. */
static void add_older(struct buf *file, const struct service *service, uint64_t latest) {
	uint64_t last = latest;
	for (size_t i = 0; i < service->slot_count; i++) {
		const struct slot *slot = service->slots[i];
		const struct service_config *used[] = {
			service->config,
			slot->config,
			slot->instances[0] != nullptr ? slot->instances[0]->config : slot->config,
			slot->instances[1] != nullptr ? slot->instances[1]->config : slot->config,
		};
		for (size_t at = i > 0; at < COUNT_OF(used); at++) {
			if (used[at]->fingerprint != latest && used[at]->fingerprint != last) {
				add_entry(file, used[at]);
				last = used[at]->fingerprint;
			}
		}
	}
}

int settings_write(int folder, const struct config *config, const struct core *core,
                   struct error *error) {
	if (folder < 0) {
		return 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf file = {0};
	for (size_t i = 0; i < config->service_count; i++) {
		add_entry(&file, config->services[i]);
	}
	for (size_t i = 0; i < core->service_count; i++) {
		const struct service *service = core->services[i];
		ptrdiff_t at = config_find(config, service->config->name);
		add_older(&file, service, at >= 0 ? config->services[at]->fingerprint : 0);
	}
	uint64_t hash = hash_add(HASH_START, file.data, file.length);
	buf_add(&file, &hash, sizeof(hash));
	return folder_write(folder, SETTINGS_FILE, &file, error);
}

int settings_add(struct supervisor *supervisor, const struct service_config *release,
                 struct error *error) {
	int folder = supervisor->saved.folder;
	[[gnu::cleanup(buf_finish)]] struct buf file = {0};
	int result = folder >= 0 ? folder_read(folder, SETTINGS_FILE, &file, error) : 0;
	if (result < 0 || file.length < sizeof(uint64_t)) {
		return result;
	}
	file.length -= sizeof(uint64_t);
	add_entry(&file, release);
	uint64_t hash = hash_add(HASH_START, file.data, file.length);
	buf_add(&file, &hash, sizeof(hash));
	return folder_write(folder, SETTINGS_FILE, &file, error);
}

static int damaged(struct error *error) {
	return error_set(error, EBADMSG, "state file \"" SETTINGS_FILE "\": it is damaged");
}

/* Among entries of one name, the one that is first in the file stays first. */
static int compare_names(const void *a, const void *b) {
	const struct saved_setting *first = a;
	const struct saved_setting *second = b;
	int order = strcmp(first->name, second->name);
	return order != 0 ? order : (first->name > second->name) - (first->name < second->name);
}

static int compare_fingerprints(const void *a, const void *b) {
	uint64_t first = (*(struct saved_setting *const *)a)->fingerprint;
	uint64_t second = (*(struct saved_setting *const *)b)->fingerprint;
	return (first > second) - (first < second);
}

static void index_entries(struct saved_settings *settings) {
	struct saved_setting *entries = settings->entries;
	qsort(entries, settings->count, sizeof(*entries), compare_names);
	for (size_t i = 0; i < settings->count; i++) {
		bool same = i > 0 && strcmp(entries[i - 1].name, entries[i].name) == 0;
		entries[i].latest = same ? entries[i - 1].latest : &entries[i];
		settings->by_fingerprint[i] = &entries[i];
	}
	qsort(settings->by_fingerprint, settings->count, sizeof(struct saved_setting *),
	      compare_fingerprints);
}

int settings_parse(struct saved_settings *settings, struct error *error) {
	const char *at = settings->file.data;
	uint64_t hash = 0;
	if (settings->file.length < sizeof(hash)) {
		return damaged(error);
	}
	size_t size = settings->file.length - sizeof(hash);
	memcpy(&hash, at + size, sizeof(hash));
	size_t strings = 0;
	for (size_t i = 0; i < size; i++) {
		strings += at[i] == '\0';
	}
	if (hash != hash_add(HASH_START, at, size) || strings % 3 != 0) {
		return damaged(error);
	}
	settings->entries = calloc(strings / 3 + 1, sizeof(struct saved_setting));
	settings->by_fingerprint = calloc(strings / 3 + 1, sizeof(struct saved_setting *));
	if (settings->entries == nullptr || settings->by_fingerprint == nullptr) {
		return error_no_memory(error);
	}
	for (; settings->count < strings / 3; settings->count++) {
		struct saved_setting *entry = &settings->entries[settings->count];
		entry->fingerprint = strtoull(at, nullptr, 16);
		entry->name = strchr(at, '\0') + 1;
		entry->text = strchr(entry->name, '\0') + 1;
		at = strchr(entry->text, '\0') + 1;
		if (strlen(entry->name) > SERVICE_NAME_MAX) {
			return damaged(error);
		}
	}
	index_entries(settings);
	return 0;
}

int settings_read(struct saved_settings *settings, int folder, struct error *error) {
	int result = folder_read(folder, SETTINGS_FILE, &settings->file, error);
	/* A supervisor may be killed before it has written one. Its rows are then all free. */
	return result == 0 ? settings_parse(settings, error) : result == -ENOENT ? 0 : result;
}

struct saved_setting *settings_find(const struct saved_settings *settings, uint64_t fingerprint) {
	struct saved_setting *key = &(struct saved_setting){.fingerprint = fingerprint};
	struct saved_setting **found =
		settings->count == 0
			? nullptr
			: bsearch(&key, settings->by_fingerprint, settings->count,
	                          sizeof(struct saved_setting *), compare_fingerprints);
	return found != nullptr ? *found : nullptr;
}

int settings_resolve(struct saved_settings *settings, struct saved_setting *entry,
                     struct error *error) {
	if (entry == nullptr) {
		return error_set(error, EBADMSG, "it is damaged: a service's settings are missing");
	}
	if (entry->config != nullptr) {
		return 0;
	}
	const struct config *config = settings->config;
	ptrdiff_t at = config != nullptr ? config_find(config, entry->name) : -1;
	if (at >= 0 && config->services[at]->fingerprint == entry->fingerprint) {
		entry->config = service_config_ref(config->services[at]);
		return 0;
	}
	int result = service_config_restore(entry->name, entry->fingerprint, entry->text,
	                                    &entry->config, error);
	return result == 0 || result == -ENOMEM ? result : -EBADMSG;
}

void settings_finish(struct saved_settings *settings) {
	for (size_t i = 0; i < settings->count; i++) {
		service_config_unref(settings->entries[i].config);
	}
	free(settings->entries);
	free(settings->by_fingerprint);
	buf_finish(&settings->file);
}
