/* Copies scattered data into one block. It is run twice: with no block to measure, then to fill. */
#ifndef BASE_PACKER_H
#define BASE_PACKER_H

#include <stddef.h>
#include <string.h>

struct packer {
	char *block;
	size_t used;
};

/* Returns the copy, or NULL while measuring. With NULL for `bytes` it only leaves room. */
static inline void *pack_bytes(struct packer *packer, const void *bytes, size_t size) {
	void *place = packer->block != NULL ? packer->block + packer->used : NULL;
	packer->used += size;
	return place != NULL && bytes != NULL ? memcpy(place, bytes, size) : place;
}

static inline char *pack_text(struct packer *packer, const char *text) {
	return text != NULL ? pack_bytes(packer, text, strlen(text) + 1) : NULL;
}

/* Before anything that is not text. */
static inline void pack_align(struct packer *packer) {
	packer->used += -packer->used % _Alignof(long long);
}

/* Copies `count` strings and the list of them, which it ends with NULL. */
static inline char **pack_texts(struct packer *packer, const char *const *texts, size_t count) {
	pack_align(packer);
	char **copy = pack_bytes(packer, NULL, (count + 1) * sizeof(char *));
	for (size_t i = 0; i <= count; i++) {
		char *text = i < count ? pack_text(packer, texts[i]) : NULL;
		if (copy != NULL) {
			copy[i] = text;
		}
	}
	return copy;
}

#endif
