/* Saved state is read or refused: as a table's file, as a slot's record and as the catalog. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/folder.h"
#include "supervisor/settings.h"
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
	if (table_open(&table, folder, "slots", sizeof(struct saved_row), SAVED_ROWS_MAX, &error) ==
	    0) {
		for (size_t i = 0; i < table.row_count; i++) {
			slot_record_valid(&((struct saved_row *)table_row(&table, i))->slot);
		}
		table_close(&table);
	}
}

/* The hash is made to fit, or nothing would get past it. */
static void try_settings(const uint8_t *data, size_t size) {
	[[gnu::cleanup(settings_finish)]] struct saved_settings settings = {0};
	uint64_t hash = hash_add(HASH_START, data, size);
	buf_add(&settings.file, data, size);
	buf_add(&settings.file, &hash, sizeof(hash));
	struct error error;
	int result = settings_parse(&settings, &error);
	for (size_t i = 0; result == 0 && i < settings.count; i++) {
		struct saved_setting *entry =
			settings_find(&settings, settings.entries[i].fingerprint);
		if (entry == nullptr || strcmp(entry->latest->name, entry->name) != 0) {
			abort();
		}
		settings_resolve(&settings, entry, &error);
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
