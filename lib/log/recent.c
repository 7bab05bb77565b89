#include "log/recent.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

constexpr int BUCKETS = 1024;
constexpr size_t TOTAL_BYTES = (size_t)8 * 1024 * 1024;
/* For one stream. The least holds a traceback; a file needs no more, as `logs` reads that. */
constexpr size_t STREAM_MAX_BYTES = (size_t)128 * 1024;
constexpr size_t STREAM_MIN_BYTES = (size_t)24 * 1024;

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

void recent_init(struct recent *recent) {
	*recent = (struct recent){0};
	list_init(&recent->by_age);
}

static unsigned key_of(unsigned instance, enum stream stream) {
	return 2 * instance + stream;
}

/* The link that points to it, or the end of the chain where it would be. */
static struct memory **locate(const struct recent *recent, const char *name, unsigned key) {
	struct memory **link = &recent->buckets[(hash_text(name) + key) % BUCKETS];
	while (*link != nullptr && ((*link)->key != key || strcmp((*link)->name, name) != 0)) {
		link = &(*link)->next;
	}
	return link;
}

static struct memory *find(const struct recent *recent, const char *name, unsigned key) {
	return recent->buckets != nullptr ? *locate(recent, name, key) : nullptr;
}

static struct chunk *chunk_of(const struct list *link) {
	return CONTAINER_OF(link, struct chunk, link);
}

static size_t cost(const struct chunk *chunk) {
	return sizeof(*chunk) + chunk->size;
}

static void drop(struct recent *recent, struct memory *memory, struct chunk *chunk) {
	memory->bytes -= cost(chunk);
	recent->bytes -= cost(chunk);
	free(chunk);
}

static void forget(struct recent *recent, struct memory *memory) {
	list_remove(&memory->age);
	for (struct list *link = nullptr; (link = list_shift(&memory->chunks)) != nullptr;) {
		drop(recent, memory, chunk_of(link));
	}
	*locate(recent, memory->name, memory->key) = memory->next;
	recent->count--;
	free(memory);
}

static void forget_oldest(struct recent *recent) {
	forget(recent, CONTAINER_OF(list_shift(&recent->by_age), struct memory, age));
}

void recent_prune(struct recent *recent, const struct config *config) {
	list_for_each_safe (link, &recent->by_age) {
		struct memory *memory = CONTAINER_OF(link, struct memory, age);
		if (config_find(config, memory->name) < 0) {
			forget(recent, memory);
		}
	}
}

void recent_finish(struct recent *recent) {
	while (recent->count > 0) {
		forget_oldest(recent);
	}
	free(recent->buckets);
}

static struct memory *obtain(struct recent *recent, const char *name, unsigned key) {
	if (recent->buckets == nullptr &&
	    (recent->buckets = calloc(BUCKETS, sizeof(void *))) == nullptr) {
		return nullptr;
	}
	struct memory **link = locate(recent, name, key);
	size_t size = strlen(name) + 1;
	if (*link == nullptr && (*link = calloc(1, sizeof(**link) + size)) != nullptr) {
		memcpy((*link)->name, name, size);
		(*link)->key = key;
		list_init(&(*link)->chunks);
		recent->count++;
	}
	return *link;
}

static size_t bytes_after(const struct memory *memory, uint32_t run) {
	size_t bytes = 0;
	if (run < memory->latest_run) {
		list_for_each (link, &memory->chunks) {
			bytes += chunk_of(link)->run > run ? cost(chunk_of(link)) : 0;
		}
	}
	return bytes;
}

/*
 * Drops the oldest chunks until `limit` is kept, but spares the last `spared` bytes of later runs:
 * during an upgrade, a busy old process must not push out the new one's traceback.
 */
static void trim(struct recent *recent, struct memory *memory, uint32_t run, size_t limit,
                 size_t spared) {
	size_t later = bytes_after(memory, run);
	list_for_each_safe (link, &memory->chunks) {
		struct chunk *chunk = chunk_of(link);
		if (memory->bytes <= limit) {
			break;
		}
		if (chunk->run > run) {
			later -= cost(chunk);
			if (later < spared) {
				continue;
			}
		}
		list_remove(link);
		drop(recent, memory, chunk);
	}
}

void recent_add(struct recent *recent, const struct batch *batch, uint32_t run, bool in_file) {
	struct memory *memory =
		obtain(recent, batch->service->name, key_of(batch->instance, batch->stream));
	if (memory == nullptr) {
		return;
	}
	list_remove(&memory->age);
	list_append(&recent->by_age, &memory->age);
	size_t limit = in_file ? 0 : TOTAL_BYTES / recent->count;
	limit = limit < STREAM_MAX_BYTES ? limit : STREAM_MAX_BYTES;
	limit = limit > STREAM_MIN_BYTES ? limit : STREAM_MIN_BYTES;

	size_t start =
		batch->size > limit / 2 ? whole_lines(batch->bytes, batch->size - limit / 2) : 0;
	size_t size = batch->size - start;
	struct chunk *chunk = malloc(sizeof(*chunk) + size);
	if (chunk == nullptr) {
		return;
	}
	*chunk = (struct chunk){
		.sequence = recent->sequence++,
		.time_ms = batch->time_ms,
		.run = run,
		.size = (uint32_t)size,
		.instance = (uint16_t)batch->instance,
		.stream = (uint8_t)batch->stream,
	};
	memcpy(chunk->bytes, batch->bytes + start, size);
	/* What came before a part that was left out would read as if nothing were missing. */
	bool keep = start == 0 && cost(chunk) < limit;
	trim(recent, memory, run, keep ? limit - cost(chunk) : 0, limit / 2);
	memory->latest_run = run > memory->latest_run ? run : memory->latest_run;
	list_append(&memory->chunks, &chunk->link);
	memory->bytes += cost(chunk);
	recent->bytes += cost(chunk);
	while (recent->bytes > TOTAL_BYTES) {
		forget_oldest(recent);
	}
}

/* Adds pointers to the chunks that hold the last `lines`, of one run or with 0 of any. */
static void collect(const struct memory *memory, uint32_t run, size_t lines, struct buf *found) {
	if (memory == nullptr) {
		return;
	}
	for (struct list *link = memory->chunks.prev; link != &memory->chunks && lines > 0;
	     link = link->prev) {
		const struct chunk *chunk = chunk_of(link);
		if (run == 0 || chunk->run == run) {
			last_lines(chunk->bytes, chunk->size, &lines);
			buf_add(found, &chunk, sizeof(void *));
		}
	}
}

static int by_sequence(const void *a, const void *b) {
	const struct chunk *const *first = a;
	const struct chunk *const *second = b;
	return (*first)->sequence < (*second)->sequence ? -1 : 1;
}

static const struct chunk **in_order(const struct buf *found, size_t *count) {
	*count = found->length / sizeof(void *);
	if (*count > 1) {
		qsort(found->data, *count, sizeof(void *), by_sequence);
	}
	return (void *)found->data;
}

void recent_add_run(const struct recent *recent, const char *name, unsigned instance, uint32_t run,
                    struct buf *text) {
	struct buf found = {0};
	for (enum stream stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++) {
		collect(find(recent, name, key_of(instance, stream)), run, SIZE_MAX, &found);
	}
	size_t count = 0;
	const struct chunk **chunks = in_order(&found, &count);
	for (size_t index = 0; index < count; index++) {
		buf_add(text, chunks[index]->bytes, chunks[index]->size);
	}
	buf_finish(&found);
}

void recent_show(const struct recent *recent, const struct recent_query *query,
                 struct timed_lines *lines) {
	struct buf found = {0};
	unsigned first = query->instance < 0 ? 0 : (unsigned)query->instance;
	unsigned end = query->instance < 0 ? query->service->instances : first + 1;
	for (unsigned instance = first; instance < end; instance++) {
		for (enum stream stream = STREAM_STDOUT; stream <= STREAM_STDERR; stream++) {
			if ((query->streams & 1U << stream) != 0) {
				collect(find(recent, query->service->name,
				             key_of(instance, stream)),
				        0, query->lines, &found);
			}
		}
	}
	lines->text.failed |= found.failed;
	size_t count = 0;
	const struct chunk **chunks = in_order(&found, &count);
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
		if (chunk->time_ms >= query->since_ms) {
			format_lines(&lines->text, &batch, &query->style, SIZE_MAX);
			timed_mark(lines, chunk->time_ms, chunk->sequence);
		}
	}
	buf_finish(&found);
}
