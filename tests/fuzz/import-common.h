/* What the importers' fuzz targets share. They read no file, so an [include] leads nowhere. */
#ifndef FUZZ_IMPORT_COMMON_H
#define FUZZ_IMPORT_COMMON_H

#include <stdlib.h>
#include <string.h>

#include "import/import.h"
#include "import/quote.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* No text of the source may get out of its value or comment, onto a line of its own. */
static inline bool is_well_formed(const char *config) {
	for (const char *line = config; *line != '\0'; line += strcspn(line, "\n") + 1) {
		size_t key = strspn(line, "abcdefghijklmnopqrstuvwxyz_");
		if (strchr("#\n", line[0]) == nullptr &&
		    after_prefix(line, "[service ") == nullptr &&
		    after_prefix(line, "[defaults]\n") == nullptr &&
		    (key == 0 || after_prefix(line + key, " = ") == nullptr)) {
			return false;
		}
	}
	return strpbrk(config, MARKS "\r") == nullptr;
}

static inline int fuzz_import(const char *path, const char *format, const uint8_t *data,
                              size_t size) {
	[[gnu::cleanup(buf_finish)]] struct buf config = {0};
	[[gnu::cleanup(buf_finish)]] struct buf notes = {0};
	struct error error;
	/* Odd sizes also go through the detection of the format. */
	int status = import_bytes(path, (const char *)data, size, size % 2 == 0 ? format : nullptr,
	                          &config, &notes, &error);
	if (status == 0 && !is_well_formed(buf_text(&config))) {
		abort();
	}
	return 0;
}

#endif
