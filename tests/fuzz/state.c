/* Saved state is read or refused: as a table's file, as a slot's record and as settings. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "core/core.h"
#include "os/folder.h"
#include "supervisor/settings_read.h"
#include "supervisor/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder_path[] = "/tmp/lastcall-fuzz-state-XXXXXX";
static int folder = -1;

static void remove_folder(void) {
	folder_empty(folder, nullptr);
	rmdir(folder_path);
}

static void try_table(const uint8_t *data, size_t size) {
	struct error error;
	if (folder < 0) {
		folder = folder_open(mkdtemp(folder_path), false, &error);
		atexit(remove_folder);
	}
	int fd = openat(folder, "slots", O_WRONLY | O_CREAT, 0600);
	if (write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size) < 0) {
		abort();
	}
	close(fd);
	struct table table;
	if (table_open_as(&table, folder, &rows_format, &error) == 0) {
		for (size_t i = 0; i < table.row_count; i++) {
			slot_record_valid(&((struct saved_row *)table_row(&table, i))->slot);
		}
		table_close(&table);
	}
}

/* The input is read as both versions. The hashes are made to fit, or nothing would get past. */
static void try_settings(const uint8_t *data, size_t size) {
	[[gnu::cleanup(settings_finish)]] struct saved_settings settings = {};
	uint64_t hash = hash_add(HASH_START, data, size);
	buf_add(&settings.version1_file, data, size);
	buf_add(&settings.version1_file, &hash, sizeof(hash));
	for (size_t at = 0, length = 0; at < size; at += length + 1) {
		const char *text = (const char *)data + at;
		length = strnlen(text, size - at);
		buf_printf(&settings.text, "%016" PRIx64 "%.*s%c",
		           hash_add(HASH_START, text, length), (int)length, text, '\0');
	}
	struct error error;
	int result = settings_parse(&settings, &error);
	for (size_t i = 0; result == 0 && i < settings.count; i++) {
		struct saved_setting *entry = settings.by_number[i];
		if (settings_find(&settings, entry->number) != entry ||
		    strcmp(entry->latest->name, entry->name) != 0) {
			abort();
		}
		(void)settings_resolve(&settings, entry, &error);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	if (size > 0 && data[0] == 'l') {
		try_table(data, size);
	} else {
		try_settings(data, size);
	}
	return 0;
}
