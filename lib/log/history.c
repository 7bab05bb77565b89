#include "log/history.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

#define BUCKETS 1024
#define TOTAL_BYTES ((size_t)8 * 1024 * 1024)
/* For one stream. The least holds a traceback; a file needs no more, as `logs` reads that. */
#define STREAM_MAX_BYTES ((size_t)128 * 1024)
#define STREAM_MIN_BYTES ((size_t)24 * 1024)

/* The whole lines of one batch. */
struct chunk {
	struct list link;
	uint64_t sequence;
	int64_t time_ms;
	uint32_t run, size;
	uint16_t instance;
	uint8_t stream;
	char bytes[];
};

/* Of one stream of one instance. */
struct memory {
	struct memory *next;
	struct list age;
	struct list chunks;
	size_t bytes;
	uint32_t latest_run;
	unsigned key;
	char name[];
};

void history_init(struct history *history) {
	*history = (struct history){0};
	list_init(&history->by_age);
}

static unsigned key_of(unsigned instance, enum stream stream) {
	return 2 * instance + stream;
}

/* The link that points to it, or the end of the chain where it would be. */
static struct memory **locate(const struct history *history, const char *name, unsigned key) {
	struct memory **link = &history->buckets[(hash_text(name) + key) % BUCKETS];
	while (*link != NULL && ((*link)->key != key || strcmp((*link)->name, name) != 0)) {
		link = &(*link)->next;
	}
	return link;
}

static struct memory *find(const struct history *history, const char *name, unsigned key) {
	return history->buckets != NULL ? *locate(history, name, key) : NULL;
}

static struct chunk *chunk_of(const struct list *link) {
	return CONTAINER_OF(link, struct chunk, link);
}

static size_t cost(const struct chunk *chunk) {
	return sizeof(*chunk) + chunk->size;
}

static void drop(struct history *history, struct memory *memory, struct chunk *chunk) {
	memory->bytes -= cost(chunk);
	history->bytes -= cost(chunk);
	free(chunk);
}

static void forget_oldest(struct history *history) {
	struct memory *memory = CONTAINER_OF(list_shift(&history->by_age), struct memory, age);
	list_for_each_safe (link, &memory->chunks) {
		drop(history, memory, chunk_of(link));
	}
	*locate(history, memory->name, memory->key) = memory->next;
	history->count--;
	free(memory);
}

void history_finish(struct history *history) {
	while (history->count > 0) {
		forget_oldest(history);
	}
	free(history->buckets);
}

static struct memory *obtain(struct history *history, const char *name, unsigned key) {
	if (history->buckets == NULL &&
	    (history->buckets = calloc(BUCKETS, sizeof(void *))) == NULL) {
		return NULL;
	}
	struct memory **link = locate(history, name, key);
	size_t size = strlen(name) + 1;
	if (*link == NULL && (*link = calloc(1, sizeof(**link) + size)) != NULL) {
		memcpy((*link)->name, name, size);
		(*link)->key = key;
		list_init(&(*link)->chunks);
		history->count++;
	}
	return *link;
}

/*
 * Drops the oldest chunks, but those of later runs than `run` only when nothing else is left:
 * during an upgrade, a busy old process must not push out the new one's traceback.
 */
static void trim(struct history *history, struct memory *memory, uint32_t run, size_t limit) {
	for (int pass = 0; pass < 2; pass++) {
		list_for_each_safe (link, &memory->chunks) {
			if (memory->bytes <= limit || link == memory->chunks.prev) {
				break;
			}
			if (pass > 0 || chunk_of(link)->run <= run) {
				drop(history, memory, chunk_of(link));
			}
		}
	}
}

void history_add(struct history *history, const struct batch *batch, uint32_t run, bool in_file) {
	struct memory *memory =
		obtain(history, batch->service->name, key_of(batch->instance, batch->stream));
	if (memory == NULL) {
		return;
	}
	list_remove(&memory->age);
	list_append(&history->by_age, &memory->age);
	size_t limit = in_file ? 0 : TOTAL_BYTES / history->count;
	limit = limit < STREAM_MAX_BYTES ? limit : STREAM_MAX_BYTES;
	limit = limit > STREAM_MIN_BYTES ? limit : STREAM_MIN_BYTES;

	size_t start =
		batch->size > limit / 2 ? whole_lines(batch->bytes, batch->size - limit / 2) : 0;
	size_t size = batch->size - start;
	struct chunk *chunk = malloc(sizeof(*chunk) + size);
	if (chunk == NULL) {
		return;
	}
	*chunk = (struct chunk){
		.sequence = history->sequence++,
		.time_ms = batch->time_ms,
		.run = run,
		.size = (uint32_t)size,
		.instance = (uint16_t)batch->instance,
		.stream = (uint8_t)batch->stream,
	};
	memcpy(chunk->bytes, batch->bytes + start, size);
	/* What came before a part that was left out would read as if nothing were missing. */
	if (start > 0) {
		list_for_each_safe (link, &memory->chunks) {
			if (chunk_of(link)->run <= run) {
				drop(history, memory, chunk_of(link));
			}
		}
	}
	list_append(&memory->chunks, &chunk->link);
	memory->bytes += cost(chunk);
	history->bytes += cost(chunk);
	trim(history, memory, run, limit);
	while (history->bytes > TOTAL_BYTES) {
		forget_oldest(history);
	}
}

void history_add_runs(const struct history *history, const char *name, unsigned instance,
                      const uint32_t runs[2], struct buf *text) {
	const struct memory *memory = find(history, name, instance);
	if (memory == NULL) {
		return;
	}
	list_for_each (link, &memory->chunks) {
		const struct chunk *chunk = chunk_of(link);
		if (chunk->run == runs[0] || chunk->run == runs[1]) {
			buf_add(text, chunk->bytes, chunk->size);
		}
	}
}

/* Adds pointers to the chunks that hold the instance's last lines. */
static void collect(const struct memory *memory, const struct history_query *query,
                    struct buf *found) {
	size_t wanted = query->lines;
	for (struct list *link = memory->chunks.prev; link != &memory->chunks && wanted > 0;
	     link = link->prev) {
		const struct chunk *chunk = chunk_of(link);
		if ((query->streams & 1U << chunk->stream) != 0) {
			last_lines(chunk->bytes, chunk->size, &wanted);
			buf_add(found, &chunk, sizeof(void *));
		}
	}
}

static int by_sequence(const void *a, const void *b) {
	const struct chunk *const *first = a;
	const struct chunk *const *second = b;
	return (*first)->sequence < (*second)->sequence ? -1 : 1;
}

void history_show(const struct history *history, const struct history_query *query,
                  struct buf *text) {
	struct buf found = {0};
	unsigned first = query->instance < 0 ? 0 : (unsigned)query->instance;
	unsigned end = query->instance < 0 ? query->service->instances : first + 1;
	for (unsigned instance = first; instance < end; instance++) {
		const struct memory *memory = find(history, query->service->name, instance);
		if (memory != NULL) {
			collect(memory, query, &found);
		}
	}
	text->failed |= found.failed;
	const struct chunk **chunks = (void *)found.data;
	size_t count = found.length / sizeof(void *);
	if (count > 1) {
		qsort(chunks, count, sizeof(void *), by_sequence);
	}
	size_t index = count;
	size_t start = 0;
	for (size_t wanted = query->lines; index > 0 && wanted > 0;) {
		index--;
		start = last_lines(chunks[index]->bytes, chunks[index]->size, &wanted);
	}
	for (; index < count; index++, start = 0) {
		const struct chunk *chunk = chunks[index];
		struct batch batch = {
			.service = query->service,
			.instance = chunk->instance,
			.stream = chunk->stream,
			.time_ms = chunk->time_ms,
			.bytes = chunk->bytes + start,
			.size = chunk->size - start,
		};
		format_lines(text, &batch, &query->style, SIZE_MAX);
	}
	buf_finish(&found);
}
