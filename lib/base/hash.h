/* 64-bit FNV-1a. Saved state and socket names hold its results, so it must not change. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include "base/util.h"

constexpr uint64_t HASH_START = 0xcbf29ce484222325;

uint64_t hash_add(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(const char *text);
uint64_t hash_add_number(uint64_t hash, uint64_t number);
/* With its NUL. nullptr adds nothing. */
uint64_t hash_add_text(uint64_t hash, const char *text);
/* For a list that ends in nullptr. nullptr adds nothing. */
uint64_t hash_add_texts(uint64_t hash, const char *const *texts);

#endif
