/*
 * The supervisor's heap, put in place by the linker's --wrap. It can fail on cue, shows leaks, and
 * vanishes in a crash.
 */
#include <string.h>

#include "sim.h"

struct block {
	struct list link;
	size_t size;
	max_align_t bytes[];
};

void *__real_malloc(size_t size);
void __real_free(void *bytes);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *bytes, size_t size);
void *__wrap_reallocarray(void *bytes, size_t count, size_t size);
char *__wrap_strdup(const char *text);
void __wrap_free(void *bytes);

static struct list blocks = {&blocks, &blocks};

void *__wrap_malloc(size_t size) {
	if (world.allocations_until_failure > 0 && --world.allocations_until_failure == 0) {
		TRACE("an allocation fails");
		return nullptr;
	}
	struct block *block = __real_malloc(sizeof(*block) + size);
	REQUIRE(block != nullptr, nullptr, "the simulator itself has memory");
	block->size = size;
	list_append(&blocks, &block->link);
	return block->bytes;
}

void *__wrap_calloc(size_t count, size_t size) {
	void *bytes = __wrap_malloc(count * size);
	return bytes != nullptr ? memset(bytes, 0, count * size) : nullptr;
}

void *__wrap_realloc(void *bytes, size_t size) {
	void *moved = __wrap_malloc(size);
	if (moved != nullptr && bytes != nullptr) {
		size_t old_size = CONTAINER_OF(bytes, struct block, bytes)->size;
		memcpy(moved, bytes, old_size < size ? old_size : size);
		__wrap_free(bytes);
	}
	return moved;
}

void *__wrap_reallocarray(void *bytes, size_t count, size_t size) {
	return __wrap_realloc(bytes, count * size);
}

char *__wrap_strdup(const char *text) {
	size_t size = strlen(text) + 1;
	char *copy = __wrap_malloc(size);
	return copy != nullptr ? memcpy(copy, text, size) : nullptr;
}

void __wrap_free(void *bytes) {
	if (bytes != nullptr) {
		struct block *block = CONTAINER_OF(bytes, struct block, bytes);
		list_remove(&block->link);
		__real_free(block);
	}
}

bool heap_clear(void) {
	bool any = !list_empty(&blocks);
	for (struct list *link; (link = list_shift(&blocks)) != nullptr;) {
		__real_free(CONTAINER_OF(link, struct block, link));
	}
	return any;
}
