/* The keys' numbers, and sets of them. */
#ifndef CONFIG_KEY_SET_H
#define CONFIG_KEY_SET_H

#include "base/util.h"

enum key_id : uint8_t {
#define KEY(id, ...) KEY_##id,
#include "config/key_table.h"
#undef KEY
	KEY_COUNT,
};

struct key_set {
	uint8_t bits[(KEY_COUNT + 7) / 8];
};

static inline bool key_set_has(const struct key_set *set, enum key_id id) {
	return (set->bits[id / 8] >> id % 8 & 1) != 0;
}

static inline void key_set_add(struct key_set *set, enum key_id id) {
	set->bits[id / 8] |= (uint8_t)(1U << id % 8);
}

static inline void key_set_remove(struct key_set *set, enum key_id id) {
	set->bits[id / 8] &= (uint8_t)~(1U << id % 8);
}

#endif
