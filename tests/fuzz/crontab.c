#include "import-common.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	return fuzz_import(size % 4 < 2 ? "/app/crontab" : "/etc/crontab", "crontab", data, size);
}
