/*
 * The settings behind every fingerprint in saved state, so that a process can be stopped as its own
 * section said even if that section has changed or gone since.
 */
#ifndef SUPERVISOR_CATALOG_H
#define SUPERVISOR_CATALOG_H

#include "core/core.h"

struct catalog_entry {
	uint64_t fingerprint;
	const char *name, *text;
	struct service_config *config; /* once it has been asked for */
	struct catalog_entry *latest;  /* of the same service */
};

struct catalog {
	struct buf file;
	struct catalog_entry *entries, **by_fingerprint;
	size_t count;
	const struct config
		*config; /* whose settings are used where they are the same; may be nullptr */
};

/* Saves those of `config` and all that the core still uses. */
[[nodiscard]] int catalog_write(int folder, const struct config *config, const struct core *core,
                                struct error *error);

[[nodiscard]] int catalog_read(struct catalog *catalog, int folder, struct error *error);
/* Takes over `catalog->file`. Entries of one service are adjacent. */
[[nodiscard]] int catalog_parse(struct catalog *catalog, struct error *error);
/* nullptr if there is none. */
struct catalog_entry *catalog_find(const struct catalog *catalog, uint64_t fingerprint);
/* Fills in `entry->config`. -EBADMSG for a nullptr entry. */
[[nodiscard]] int catalog_resolve(struct catalog *catalog, struct catalog_entry *entry,
                                  struct error *error);
void catalog_finish(struct catalog *catalog);

#endif
