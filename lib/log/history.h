/* Each instance's latest lines, kept in memory across its restarts. Silence costs nothing. */
#ifndef LOG_HISTORY_H
#define LOG_HISTORY_H

#include "base/list.h"
#include "config/config.h"
#include "log/format.h"

struct history {
	struct memory **buckets;
	struct list by_age; /* the one that has been quiet longest is first */
	size_t count, bytes;
	uint64_t sequence;
};

void history_init(struct history *history);
void history_finish(struct history *history);
/* Forgets the services that `config` does not have. */
void history_prune(struct history *history, const struct config *config);
/* Less is kept of what is `in_file`. With no memory to spare, nothing is. */
void history_add(struct history *history, const struct batch *batch, uint32_t run, bool in_file);
/* Adds the lines of one run, as the service wrote them. */
void history_add_run(const struct history *history, const char *name, unsigned instance,
                     uint32_t run, struct buf *text);

struct history_query {
	const struct service_config *service;
	int instance;     /* -1: all */
	unsigned streams; /* a bit for each */
	size_t lines;
	struct style style;
};

/* Adds the last lines, formatted, oldest first. */
void history_show(const struct history *history, const struct history_query *query,
                  struct buf *text);

#endif
