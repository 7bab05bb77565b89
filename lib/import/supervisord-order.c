/* `priority` as `after`: each service follows the level below it, and so all that are lower. */
#include <stdlib.h>

#include "import/supervisord.h"

/* Past this, one service of a level names the level below and the rest name that one. */
constexpr int AFTER_NAMES_MAX = 12;

static int compare_levels(const struct rank *a, const struct rank *b) {
	if (a->group_priority != b->group_priority) {
		return a->group_priority < b->group_priority ? -1 : 1;
	}
	return (a->priority > b->priority) - (a->priority < b->priority);
}

static int compare_ranks(const void *left, const void *right) {
	const struct rank *a = left, *b = right;
	int order = compare_levels(a, b);
	return order != 0 ? order : (a->serial > b->serial) - (a->serial < b->serial);
}

/* The services that the next level follows. */
struct frontier {
	struct buf names;
	size_t count;
	const char *anchor; /* the latest that always starts */
};

static void frontier_add(struct frontier *frontier, const char *name) {
	buf_printf(&frontier->names, "%s%s", frontier->count++ > 0 ? " " : "", name);
}

static void order_level(struct job *job, struct frontier *frontier, struct rank *level,
                        size_t count) {
	struct rank *gate = level;
	for (size_t i = count; i-- > 0;) {
		gate = level[i].always_starts ? &level[i] : gate;
	}
	bool crowded = frontier->count > AFTER_NAMES_MAX;
	const char *below = job_printf(job, "%s", buf_text(&frontier->names));
	for (size_t i = 0; i < count && frontier->count > 0; i++) {
		block_set(level[i].block, level[i].from, "after",
		          crowded && &level[i] != gate ? gate->block->name : below);
	}
	/* Nobody waits for a service that is not started, so it cannot stand in for those below. */
	if (gate->always_starts || crowded) {
		buf_clear(&frontier->names);
		frontier->count = 0;
	}
	if (gate->always_starts) {
		frontier->anchor = gate->block->name;
	} else if (crowded && frontier->anchor != nullptr) {
		frontier_add(frontier, frontier->anchor);
	}
	for (size_t i = 0; i < count; i++) {
		frontier_add(frontier, level[i].block->name);
	}
}

void order_by_priority(struct job *job, struct rank *ranks, size_t count) {
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	struct frontier frontier = {0};
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_levels(&ranks[start], &ranks[end]) == 0) {
			end++;
		}
		order_level(job, &frontier, &ranks[start], end - start);
		for (size_t i = start; i < end && end < count; i++) {
			if (ranks[i].delay != nullptr) {
				block_note(ranks[i].block, ranks[i].delay,
				           "services after this one now wait for it");
			}
		}
		if (frontier.names.failed) {
			job_fail(job, nullptr, "out of memory");
		}
	}
	buf_finish(&frontier.names);
}
