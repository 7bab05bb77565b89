#include "import-common.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	return fuzz_import("/app/Procfile", "procfile", data, size);
}
