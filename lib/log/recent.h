/* Each instance's latest lines, kept in memory across its restarts. Silence costs nothing. */
#ifndef LOG_RECENT_H
#define LOG_RECENT_H

#include "base/list.h"
#include "config/config.h"
#include "log/format.h"
#include "log/timed.h"

struct recent {
	struct memory **buckets;
	struct list by_age; /* the one that has been quiet longest is first */
	size_t count, bytes;
	uint64_t sequence;
};

void recent_init(struct recent *recent);
void recent_finish(struct recent *recent);
/* Forgets the services that `config` does not have. */
void recent_prune(struct recent *recent, const struct config *config);
/* Less is kept of what is `in_file`. With no memory to spare, nothing is. */
void recent_add(struct recent *recent, const struct batch *batch, uint32_t run, bool in_file);
/* Adds the lines of one run, as the service wrote them. */
void recent_add_run(const struct recent *recent, const char *name, unsigned instance, uint32_t run,
                    struct buf *text);

struct recent_query {
	const struct service_config *service;
	int instance;     /* -1: all */
	unsigned streams; /* a bit for each */
	size_t lines;
	int64_t since_ms;
	struct style style;
};

/* Adds the last lines, formatted, oldest first. */
void recent_show(const struct recent *recent, const struct recent_query *query,
                 struct timed_lines *lines);

#endif
