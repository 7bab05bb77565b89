/* Copies scattered data into one block. It is run twice: with no block to measure, then to fill. */
#ifndef BASE_PACKER_H
#define BASE_PACKER_H

#include <stddef.h>
#include <string.h>

struct packer {
	char *block;
	size_t used;
};

/* Returns the copy, or nullptr while measuring. With nullptr for `bytes` it only leaves room. */
static inline void *pack_bytes(struct packer *packer, const void *bytes, size_t size) {
	void *copy = packer->block != nullptr ? packer->block + packer->used : nullptr;
	packer->used += size;
	return copy != nullptr && bytes != nullptr ? memcpy(copy, bytes, size) : copy;
}

static inline char *pack_text(struct packer *packer, const char *text) {
	return text != nullptr ? pack_bytes(packer, text, strlen(text) + 1) : nullptr;
}

/* Before anything that is not text. */
static inline void pack_align(struct packer *packer) {
	packer->used += -packer->used % alignof(long long);
}

/* Copies `count` strings and the list of them, which it ends with nullptr. */
static inline char **pack_texts(struct packer *packer, const char *const *texts, size_t count) {
	pack_align(packer);
	char **copy = pack_bytes(packer, nullptr, (count + 1) * sizeof(char *));
	for (size_t i = 0; i <= count; i++) {
		char *text = i < count ? pack_text(packer, texts[i]) : nullptr;
		if (copy != nullptr) {
			copy[i] = text;
		}
	}
	return copy;
}

#endif
