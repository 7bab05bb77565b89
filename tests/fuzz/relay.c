/*
 * The input is what a client sends, a form feed, and then the backend's answers, each followed by
 * a form feed. The output must not depend on how any of it is split.
 */
#include "unit/relay/replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	struct script script = {.responses = {(const char *)data, size}, .draining = size % 2};
	script.requests = next_answer(&script.responses);
	CHECK(split_changes_nothing(script, 1 + size % 23, size));
	return 0;
}
