#include "supervisor/settings_read.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "config/release.h"
#include "os/folder.h"
#include "state/settings.h"

static const struct service_config *service_named(const struct config *config, const char *name) {
	ptrdiff_t at = config != nullptr ? config_find(config, name) : -1;
	return at >= 0 ? config->services[at] : nullptr;
}

static void add(struct saved_settings *settings, const struct saved_setting *entry) {
	if (entry->number != 0 && strlen(entry->name) <= SERVICE_NAME_MAX) {
		buf_add(&settings->entries, entry, sizeof(*entry));
	}
}

/* Settings that the config still has get its fingerprint, so that nothing is restarted. */
static void add_from_version1(struct saved_settings *settings, struct saved_setting entry) {
	const struct service_config *now = service_named(settings->config, entry.name);
	const struct service_config *then = service_named(settings->version1_config, entry.name);
	bool same = now != nullptr &&
	            service_fingerprint_v1(then != nullptr ? then : now) == entry.number;
	entry.fingerprint = same ? now->fingerprint : entry.number;
	entry.version1 = true;
	add(settings, &entry);
}

static int parse_version1(struct saved_settings *settings, struct error *error) {
	const struct buf *file = &settings->version1_file;
	uint64_t hash = 0;
	size_t size = file->length > sizeof(hash) ? file->length - sizeof(hash) : 0;
	size_t texts = 0;
	for (size_t i = 0; i < size; i++) {
		texts += file->data[i] == '\0';
	}
	memcpy(&hash, file->data + size, file->length - size);
	if (hash != hash_add(HASH_START, file->data, size) || texts % 3 != 0) {
		return error_set(error, EBADMSG,
		                 "state file \"" VERSION1_SETTINGS_FILE "\": it is damaged");
	}
	for (const char *at = file->data; texts > 0; texts -= 3) {
		struct saved_setting entry = {.number = strtoull(at, nullptr, 16)};
		entry.name = strchr(at, '\0') + 1;
		entry.body = strchr(entry.name, '\0') + 1;
		at = strchr(entry.body, '\0') + 1;
		add_from_version1(settings, entry);
	}
	return 0;
}

static void parse_entry(struct saved_settings *settings, char *text, size_t length) {
	char *newline = length > ENTRY_NAME_AT ? strchr(text + ENTRY_NAME_AT, '\n') : nullptr;
	if (newline != nullptr && strtoull(text, nullptr, 16) == hash_text(text + ENTRY_DIGITS)) {
		*newline = '\0';
		add(settings,
		    &(struct saved_setting){
			    .number = strtoull(text + ENTRY_NUMBER_AT, nullptr, 16),
			    .fingerprint = strtoull(text + ENTRY_FINGERPRINT_AT, nullptr, 16),
			    .name = text + ENTRY_NAME_AT,
			    .body = newline + 1,
		    });
	}
}

/* Both leave equal entries in the order read. */
static int compare_names(const void *a, const void *b) {
	const struct saved_setting *first = *(struct saved_setting *const *)a;
	const struct saved_setting *second = *(struct saved_setting *const *)b;
	int order = strcmp(first->name, second->name);
	return order != 0 ? order : (first > second) - (first < second);
}

static int compare_numbers(const void *a, const void *b) {
	const struct saved_setting *first = *(struct saved_setting *const *)a;
	const struct saved_setting *second = *(struct saved_setting *const *)b;
	return first->number != second->number ? (first->number > second->number ? 1 : -1)
	                                       : (first > second) - (first < second);
}

static int make_index(struct saved_settings *settings, struct error *error) {
	size_t count = settings->entries.length / sizeof(struct saved_setting);
	struct saved_setting **index = calloc(count + 1, sizeof(void *));
	if ((settings->by_number = index) == nullptr || settings->entries.failed) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < count; i++) {
		index[i] = (struct saved_setting *)(void *)settings->entries.data + i;
	}
	qsort(index, count, sizeof(void *), compare_names);
	for (size_t i = 0; i < count; i++) {
		bool same = i > 0 && strcmp(index[i - 1]->name, index[i]->name) == 0;
		index[i]->latest = same ? index[i - 1]->latest : index[i];
	}
	qsort(index, count, sizeof(void *), compare_numbers);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || index[i]->number != index[settings->count - 1]->number) {
			index[settings->count++] = index[i];
		}
	}
	return 0;
}

int settings_parse(struct saved_settings *settings, struct error *error) {
	int result = settings->version1_file.length > 0 ? parse_version1(settings, error) : 0;
	for (size_t at = 0; at < settings->text.length;) {
		size_t length = strlen(settings->text.data + at);
		parse_entry(settings, settings->text.data + at, length);
		at += length + 1;
	}
	return result < 0 ? result : make_index(settings, error);
}

/* A supervisor may be killed before it has written any. Its rows are then all free. */
static int read_if_present(int folder, const char *name, struct buf *contents,
                           struct error *error) {
	int result = folder_read(folder, name, contents, error);
	return result == -ENOENT ? 0 : result;
}

int settings_read(struct saved_settings *settings, int folder, int memory, struct error *error) {
	int result = memory > 0 ? folder_read_fd(memory, &settings->text) : 0;
	if (result < 0) {
		return error_system(error, -result, "cannot read the saved settings");
	}
	buf_add_char(&settings->text, '\0');
	result = read_if_present(folder, SETTINGS_FILE, &settings->text, error);
	if (result == 0) {
		result = read_if_present(folder, VERSION1_SETTINGS_FILE, &settings->version1_file,
		                         error);
	}
	return result < 0 ? result : settings_parse(settings, error);
}

void settings_finish(struct saved_settings *settings) {
	const struct saved_setting *entries = (void *)settings->entries.data;
	for (size_t i = 0; i < settings->entries.length / sizeof(*entries); i++) {
		service_config_unref(entries[i].config);
	}
	free(settings->by_number);
	buf_finish(&settings->entries);
	buf_finish(&settings->text);
	buf_finish(&settings->version1_file);
}

static int compare_with_number(const void *number, const void *entry) {
	uint64_t first = *(const uint64_t *)number;
	uint64_t second = (*(struct saved_setting *const *)entry)->number;
	return (first > second) - (first < second);
}

struct saved_setting *settings_find(const struct saved_settings *settings, uint64_t number) {
	struct saved_setting **found = bsearch(&number, settings->by_number, settings->count,
	                                       sizeof(void *), compare_with_number);
	return found != nullptr ? *found : nullptr;
}

static struct service_config *unchanged_service(const struct saved_settings *settings,
                                                const struct saved_setting *entry) {
	const struct service_config *service = service_named(settings->config, entry->name);
	return service != nullptr && service->fingerprint == entry->fingerprint
	               ? (struct service_config *)service
	               : nullptr;
}

int settings_restore(const struct saved_settings *settings, const struct saved_setting *entry,
                     struct service_config **service, struct error *error) {
	const struct service_config *unchanged = unchanged_service(settings, entry);
	int result = service_config_restore(entry->name, entry->fingerprint, entry->body, service,
	                                    error);
	if (result == 0 && !service_can_launch(*service) && unchanged != nullptr) {
		[[gnu::cleanup(buf_finish)]] struct buf whole = {};
		buf_add_text(&whole, entry->body);
		service_config_save_secrets(unchanged, &whole);
		service_config_unref(*service);
		*service = nullptr;
		result = whole.failed ? error_no_memory(error)
		                      : service_config_restore(entry->name, entry->fingerprint,
		                                               whole.data, service, error);
	}
	return result == 0 || result == -ENOMEM ? result : -EBADMSG;
}

static int missing(struct error *error) {
	return error_set(error, EBADMSG, "it is damaged: a service's settings are missing");
}

static int resolve_settings(struct saved_settings *settings, struct saved_setting *entry,
                            struct error *error) {
	struct service_config *unchanged = unchanged_service(settings, entry);
	if (entry->config == nullptr && unchanged != nullptr) {
		entry->config = service_config_ref(unchanged);
	}
	return entry->config != nullptr ? 0
	                                : settings_restore(settings, entry, &entry->config, error);
}

static bool is_release(const struct saved_setting *entry) {
	return entry->number != entry->fingerprint && !entry->version1;
}

int settings_resolve(struct saved_settings *settings, struct saved_setting *entry,
                     struct error *error) {
	if (entry == nullptr) {
		return missing(error);
	}
	if (!is_release(entry) || entry->config != nullptr) {
		return resolve_settings(settings, entry, error);
	}
	struct saved_setting *base = settings_find(settings, entry->fingerprint);
	if (base == nullptr || is_release(base)) {
		return missing(error);
	}
	int result = resolve_settings(settings, base, error);
	if (result == 0 && entry->body[0] == '\0') {
		entry->config = service_config_ref(base->config);
	} else if (result == 0) {
		result = release_restore(base->config, entry->body, &entry->config, error);
	}
	return result == 0 || result == -ENOMEM ? result : -EBADMSG;
}
