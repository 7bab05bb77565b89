/* The history in memory, and the two ways to shorten it: for room, and for reading. */
#ifndef LOG_HISTORY_LIST_H
#define LOG_HISTORY_LIST_H

#include "log/history_entry.h"

/* Oldest first. Those that are `removed` are to be skipped. */
struct history_list {
	struct buf text; /* what the entries point into */
	struct history_entry *entries;
	size_t count;
};

/*
 * Reads the entries in `text`, and marks the repeats: those that have come several times since
 * anyone last asked for something of their service. These three return 0 or -ENOMEM.
 */
[[nodiscard]] int history_list_parse(struct history_list *list);
/*
 * Removes old entries until about `size` bytes are left. Each service has an equal claim on the
 * room, and its repeats have a claim of their own, so a crash loop pushes out only itself.
 */
[[nodiscard]] int history_list_trim(struct history_list *list, size_t size);
/* Replaces each long run of one service's repeats, but for its end, with one entry. */
[[nodiscard]] int history_list_fold(struct history_list *list);
void history_list_finish(struct history_list *list);

#endif
