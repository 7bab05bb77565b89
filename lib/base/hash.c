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

uint64_t hash_add_number(uint64_t hash, uint64_t number) {
	return hash_add(hash, &number, sizeof(number));
}

uint64_t hash_add_text(uint64_t hash, const char *text) {
	return text != nullptr ? hash_add(hash, text, strlen(text) + 1) : hash;
}

uint64_t hash_add_texts(uint64_t hash, const char *const *texts) {
	for (; texts != nullptr && *texts != nullptr; texts++) {
		hash = hash_add_text(hash, *texts);
	}
	return hash;
}
