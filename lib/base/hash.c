#include "base/hash.h"

#include <string.h>

uint64_t hash_add(uint64_t hash, const void *bytes, size_t size) {
	for (size_t i = 0; i < size; i++) {
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
	}
	return hash;
}

uint64_t hash_text(const char *text) {
	return hash_add(HASH_START, text, strlen(text));
}
