#include "log/colours.h"

#include <stdlib.h>

#include "base/hash.h"

constexpr int GREY = 90;

struct colour {
	uint64_t name_hash;
	int code;
};

int colour_at(ptrdiff_t index) {
	/* Cyan, yellow, green, magenta and blue, then their bright forms. Red would mean an error.
	 */
	static const uint8_t codes[] = {36, 33, 32, 35, 34, 96, 93, 92, 95, 94};
	return index < 0 ? GREY : codes[(size_t)index % COUNT_OF(codes)];
}

static int compare(const void *a, const void *b) {
	const struct colour *first = a;
	const struct colour *second = b;
	return (first->name_hash > second->name_hash) - (first->name_hash < second->name_hash);
}

void colours_assign(struct colours *colours, const struct config *config) {
	struct colour *by_name = calloc(config->service_count + 1, sizeof(*by_name));
	if (by_name == nullptr) {
		return;
	}
	for (size_t i = 0; i < config->service_count; i++) {
		by_name[i] = (struct colour){hash_text(config->services[i]->name),
		                             colour_at((ptrdiff_t)i)};
	}
	qsort(by_name, config->service_count, sizeof(*by_name), compare);
	colours_finish(colours);
	*colours = (struct colours){by_name, config->service_count};
}

int colours_find(const struct colours *colours, const char *name) {
	struct colour key = {.name_hash = hash_text(name)};
	const struct colour *found =
		colours->count > 0
			? bsearch(&key, colours->by_name, colours->count, sizeof(key), compare)
			: nullptr;
	return found != nullptr ? found->code : colour_at(-1);
}

void colours_finish(struct colours *colours) {
	free(colours->by_name);
}
