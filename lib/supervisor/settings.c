#include "supervisor/settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "config/release.h"
#include "os/fd.h"
#include "os/fdstore.h"
#include "os/folder.h"
#include "state/settings.h"
#include "supervisor/supervisor.h"

constexpr size_t COMPACT_AFTER_BYTES = 64 << 10;
constexpr size_t RECENT_MAX = 16;

/* The same entries twice: for the file, and with their secrets for the memfd. */
struct entries {
	struct buf file, memory;
	/* A service's slots mostly agree, and an entry too many does no harm. */
	uint64_t recent[RECENT_MAX];
	size_t recent_count;
};

static void entries_finish(struct entries *entries) {
	buf_finish(&entries->file);
	buf_finish(&entries->memory);
}

static void put_digits(char *at, uint64_t number) {
	for (int i = ENTRY_DIGITS; i-- > 0; number >>= 4) {
		at[i] = "0123456789abcdef"[number & 15];
	}
}

static void begin_entry(struct buf *out, const struct service_config *config) {
	char numbers[ENTRY_NAME_AT];
	memset(numbers, ' ', sizeof(numbers));
	put_digits(numbers + ENTRY_NUMBER_AT, config->release);
	put_digits(numbers + ENTRY_FINGERPRINT_AT, config->fingerprint);
	buf_add(out, numbers, sizeof(numbers));
	buf_add_text(out, config->name);
	buf_add_char(out, '\n');
}

static void end_entry(struct buf *out, size_t start) {
	if (!out->failed) {
		put_digits(out->data + start, hash_text(out->data + start + ENTRY_DIGITS));
	}
	buf_add_char(out, '\0');
}

static bool is_recent(const struct entries *entries, uint64_t number) {
	for (size_t i = 0; i < entries->recent_count && i < RECENT_MAX; i++) {
		if (entries->recent[i] == number) {
			return true;
		}
	}
	return false;
}

static void add_entry(struct entries *entries, const struct service_config *config) {
	struct buf *file = &entries->file;
	struct buf *memory = &entries->memory;
	size_t file_start = file->length;
	size_t memory_start = memory->length;
	begin_entry(file, config);
	if (config->pins == nullptr) {
		service_config_save(config, file);
	}
	buf_add(memory, buf_text(file) + file_start, file->length - file_start);
	if (config->pins == nullptr) {
		service_config_save_secrets(config, memory);
	}
	release_save(config, memory);
	end_entry(file, file_start);
	end_entry(memory, memory_start);
}

static void add_once(struct entries *entries, const struct service_config *config) {
	if (!is_recent(entries, config->release)) {
		entries->recent[entries->recent_count++ % RECENT_MAX] = config->release;
		add_entry(entries, config);
	}
}

/* `latest` is the fingerprint of settings that have been added already, or 0. */
static void add_in_use(struct entries *entries, const struct service *service, uint64_t latest) {
	entries->recent[0] = latest;
	entries->recent_count = 1;
	add_once(entries, service->config);
	for (size_t i = 0; i < service->slot_count; i++) {
		struct service_config *used[SLOT_RELEASES_MAX];
		size_t count = slot_releases(service->slots[i], used);
		for (size_t at = 0; at < count; at++) {
			add_once(entries, release_settings(used[at]));
			add_once(entries, used[at]);
		}
	}
}

/* On a full disk, it is enough that the file says the same already. */
static int write_file(int folder, const struct buf *contents, struct error *error) {
	int result = folder_write(folder, SETTINGS_FILE, contents, error);
	[[gnu::cleanup(buf_finish)]] struct buf old = {};
	struct error ignored;
	bool same = result < 0 && !contents->failed &&
	            folder_read(folder, SETTINGS_FILE, &old, &ignored) == 0 &&
	            old.length == contents->length &&
	            memcmp(buf_text(&old), buf_text(contents), old.length) == 0;
	return same ? 0 : result;
}

/* Makes the memfd, if there is none yet. */
static int append_to_memory(struct stored_fd *memory, const struct buf *contents,
                            struct error *error) {
	int result = 0;
	if (memory->fd == 0) {
		int fd = memfd_create("lastcall-settings", MFD_CLOEXEC);
		result = fd < 0 ? -errno : fdstore_add(memory, fd);
	}
	if (result == 0) {
		lseek(memory->fd, 0, SEEK_END);
		result = folder_write_fd(memory->fd, contents);
	}
	return result < 0 ? error_system(error, -result, "cannot save the settings") : 0;
}

static void write_options(struct saved *saved, const struct config *config) {
	struct saved_options options = {
		.shutdown_timeout_us =
			config->shutdown_timeout_us != USEC_NEVER ? config->shutdown_timeout_us : 0,
		.http = config->http != nullptr ? *config->http : (struct address){},
		.log_format = (uint8_t)config->log_format,
	};
	snprintf(options.socket_group, sizeof(options.socket_group), "%s",
	         config->socket_group != nullptr ? config->socket_group : "");
	table_write(&saved->head_table, &saved->head->options, &options, sizeof(options));
}

int settings_write(struct supervisor *supervisor, const struct config *config,
                   struct error *error) {
	struct saved *saved = &supervisor->saved;
	const struct core *core = &supervisor->core;
	if (saved->head == nullptr) {
		return 0;
	}
	[[gnu::cleanup(entries_finish)]] struct entries entries = {};
	for (size_t i = 0; i < config->service_count; i++) {
		add_entry(&entries, config->services[i]);
	}
	for (size_t i = 0; i < core->service_count; i++) {
		ptrdiff_t at = config_find(config, core->services[i]->config->name);
		add_in_use(&entries, core->services[i],
		           at >= 0 ? config->services[at]->fingerprint : 0);
	}
	[[gnu::cleanup(fdstore_close)]] struct stored_fd memory = {};
	int result = append_to_memory(&memory, &entries.memory, error);
	if (result < 0 || (result = write_file(saved->folder, &entries.file, error)) < 0) {
		return result;
	}
	__atomic_exchange(&saved->head->settings, &memory, &memory, __ATOMIC_SEQ_CST);
	write_options(saved, config);
	if (saved->resumed) {
		unlinkat(saved->folder, VERSION1_SETTINGS_FILE, 0);
	}
	supervisor->settings_sizes = (struct settings_sizes){.written = entries.memory.length};
	return 0;
}

int settings_add(struct supervisor *supervisor, const struct service_config *release,
                 struct error *error) {
	struct saved *saved = &supervisor->saved;
	if (saved->head == nullptr) {
		return 0;
	}
	/* These end an entry that was cut short. */
	[[gnu::cleanup(entries_finish)]] struct entries entries = {};
	buf_add_char(&entries.file, '\0');
	buf_add_char(&entries.memory, '\0');
	add_entry(&entries, release);
	supervisor->settings_sizes.added += entries.memory.length;
	int result = append_to_memory(&saved->head->settings, &entries.memory, error);
	if (result < 0) {
		return result;
	}
	[[gnu::cleanup(fd_close)]] int fd =
		openat(saved->folder, SETTINGS_FILE,
	               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	result = fd < 0 ? -errno : folder_write_fd(fd, &entries.file);
	return result < 0 ? error_system(error, -result,
	                                 "cannot write the state file \"" SETTINGS_FILE "\"")
	                  : 0;
}

void settings_compact(struct supervisor *supervisor) {
	struct settings_sizes *sizes = &supervisor->settings_sizes;
	struct error tried_again_later;
	if (sizes->added > sizes->written + COMPACT_AFTER_BYTES &&
	    settings_write(supervisor, supervisor->core.config, &tried_again_later) < 0) {
		*sizes = (struct settings_sizes){.written = sizes->written + sizes->added};
	}
}
