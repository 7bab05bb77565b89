#include "log/history_list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* An entry is a repeat once it has come this often. */
constexpr size_t TIMES_IN_FULL = 3;
/* A run of repeats is folded if it is longer than the first, down to the second. */
constexpr size_t RUN_MAX = 30;
constexpr size_t RUN_END = 6;
/* The least that a service keeps, unless the whole has no room for it. */
constexpr size_t SHARE_MIN_BYTES = 1024;

/* Running totals, found by a hash. There is always a free cell. */
struct tally {
	uint64_t key; /* 0: free */
	size_t total, used;
	struct history_entry *summary;
};

struct tallies {
	struct tally *cells;
	size_t count;
};

[[nodiscard]] static bool tallies_init(struct tallies *tallies, size_t keys) {
	tallies->count = keys + keys / 2 + 1;
	tallies->cells = calloc(tallies->count, sizeof(struct tally));
	return tallies->cells != nullptr;
}

static struct tally *tally_of(const struct tallies *tallies, uint64_t key) {
	key += key == 0;
	size_t at = key % tallies->count;
	while (tallies->cells[at].key != 0 && tallies->cells[at].key != key) {
		at = (at + 1) % tallies->count;
	}
	tallies->cells[at].key = key;
	return &tallies->cells[at];
}

/* Leaves out what varies from one crash to the next: numbers, and what is done about it. */
static uint64_t hash_reason(uint64_t hash, const char *reason) {
	bool after_status = false;
	while (*reason != '\0' && *reason != ';') {
		size_t length = strcspn(reason, " ;");
		if (!isdigit((unsigned char)*reason) || after_status) {
			hash = hash_add(hash, reason, length);
		}
		after_status = strncmp(reason, "status ", strlen("status ")) == 0;
		reason += length + (reason[length] == ' ');
	}
	return hash;
}

static int mark_repeats(struct history_list *list) {
	struct tallies seen;
	if (!tallies_init(&seen, 2 * list->count)) {
		return -ENOMEM;
	}
	size_t requests_to_all = 0;
	for (size_t i = 0; i < list->count; i++) {
		struct history_entry *entry = &list->entries[i];
		uint64_t hash = hash_text(entry->name);
		size_t *requests = &tally_of(&seen, hash)->total;
		if (entry->kind == HISTORY_REQUEST) {
			++*(entry->name[0] != '\0' ? requests : &requests_to_all);
		} else if (entry->count == 0) {
			size_t facts[] = {*requests + requests_to_all, (size_t)entry->instance};
			hash = hash_add(hash, facts, sizeof(facts));
			hash = hash_reason(hash_reason(hash, entry->state), entry->reason);
			entry->repeat = ++tally_of(&seen, hash)->total > TIMES_IN_FULL;
		} else {
			entry->repeat = entry->kind == HISTORY_OMITTED_REPEATS;
		}
	}
	free(seen.cells);
	return 0;
}

int history_list_parse(struct history_list *list) {
	char *end = list->text.data + list->text.length;
	size_t lines = 0;
	for (size_t at = 0; at < list->text.length; at++) {
		lines += list->text.data[at] == '\n';
	}
	if (list->text.failed ||
	    (list->entries = calloc(lines + 1, sizeof(*list->entries))) == nullptr) {
		return -ENOMEM;
	}
	list->count = 0;
	for (char *line = list->text.data; lines > 0; lines--) {
		char *newline = memchr(line, '\n', (size_t)(end - line));
		*newline = '\0';
		if (history_entry_read(&list->entries[list->count], line)) {
			list->count++;
		}
		line = newline + 1;
	}
	return mark_repeats(list);
}

void history_list_finish(struct history_list *list) {
	buf_finish(&list->text);
	free(list->entries);
}

/* Call it from newest to oldest: the first entry becomes the summary of them all. */
static void omit(struct history_entry *entry, struct history_entry **summary) {
	uint64_t count = entry->count > 0 ? entry->count : 1;
	uint64_t failures = entry->failures + (entry->failure[0] != '\0');
	entry->removed = true;
	if (*summary == nullptr) {
		*summary = entry;
		*entry = (struct history_entry){
			.time_ms = entry->time_ms,
			.kind = entry->repeat ? HISTORY_OMITTED_REPEATS : HISTORY_OMITTED_OLDER,
			.name = entry->name,
			.instance = -1,
			.state = "",
			.role = "",
			.failure = "",
			.reason = "",
			.output = "",
			.repeat = entry->repeat,
		};
	}
	(*summary)->count += count;
	(*summary)->failures += failures;
}

static struct tally *claim_of(const struct tallies *claims, const struct history_entry *entry) {
	return tally_of(claims, hash_add(hash_text(entry->name), &entry->repeat, sizeof(bool)));
}

/* The most that each may keep. What a small claim does not need goes to the others. */
static size_t fair_share(const struct tallies *claims, size_t size) {
	size_t low = SHARE_MIN_BYTES;
	for (size_t high = size; low < high;) {
		size_t share = high - (high - low) / 2;
		size_t kept = 0;
		for (size_t at = 0; at < claims->count; at++) {
			kept += claims->cells[at].total < share ? claims->cells[at].total : share;
		}
		if (kept <= size) {
			low = share;
		} else {
			high = share - 1;
		}
	}
	return low;
}

int history_list_trim(struct history_list *list, size_t size) {
	struct tallies claims;
	if (!tallies_init(&claims, list->count)) {
		return -ENOMEM;
	}
	for (size_t i = 0; i < list->count; i++) {
		claim_of(&claims, &list->entries[i])->total += list->entries[i].size;
	}
	size_t share = fair_share(&claims, size);
	size_t kept = 0;
	for (size_t i = list->count; i-- > 0;) {
		struct history_entry *entry = &list->entries[i];
		struct tally *claim = claim_of(&claims, entry);
		claim->used += entry->size;
		if (claim->summary != nullptr || claim->used > share) {
			omit(entry, &claim->summary);
		} else if (kept < size) {
			kept += entry->size;
		} else {
			entry->removed = true;
		}
	}
	free(claims.cells);
	return 0;
}

int history_list_fold(struct history_list *list) {
	struct tallies runs;
	size_t *positions = calloc(list->count + 1, sizeof(size_t));
	if (positions == nullptr || !tallies_init(&runs, list->count)) {
		free(positions);
		return -ENOMEM;
	}
	/* An entry that concerns all services ends every run: `used` counts those before a run. */
	size_t breaks = 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct history_entry *entry = &list->entries[i];
		if (!entry->removed) {
			struct tally *run = tally_of(&runs, hash_text(entry->name));
			breaks += entry->name[0] == '\0' && !entry->repeat;
			run->total = !entry->repeat ? 0 : run->used == breaks ? run->total + 1 : 1;
			run->used = breaks;
			positions[i] = run->total;
		}
	}
	memset(runs.cells, 0, runs.count * sizeof(struct tally));
	for (size_t i = list->count; i-- > 0;) {
		struct history_entry *entry = &list->entries[i];
		if (positions[i] == 0) {
			continue;
		}
		struct tally *run = tally_of(&runs, hash_text(entry->name));
		run->total = run->total > 0 ? run->total : positions[i];
		if (run->total > RUN_MAX && positions[i] <= run->total - RUN_END) {
			omit(entry, &run->summary);
		}
		if (positions[i] == 1) {
			*run = (struct tally){.key = run->key};
		}
	}
	free(runs.cells);
	free(positions);
	return 0;
}
