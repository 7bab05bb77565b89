/*
 * The settings behind every fingerprint in saved state, so that a process can be stopped as its own
 * section said even if that section has changed or gone since.
 */
#ifndef SUPERVISOR_SETTINGS_H
#define SUPERVISOR_SETTINGS_H

#include "core/core.h"

struct supervisor;

struct saved_setting {
	uint64_t fingerprint;
	const char *name, *text;
	struct service_config *config; /* once it has been asked for */
	struct saved_setting *latest;  /* of the same service */
};

struct saved_settings {
	struct buf file;
	struct saved_setting *entries, **by_fingerprint;
	size_t count;
	const struct config
		*config; /* whose settings are used where they are the same; may be nullptr */
};

/* Saves those of `config` and all that the core still uses. */
[[nodiscard]] int settings_write(int folder, const struct config *config, const struct core *core,
                                 struct error *error);

/* Saves one more release, whole or not at all. */
[[nodiscard]] int settings_add(struct supervisor *supervisor, const struct service_config *release,
                               struct error *error);

[[nodiscard]] int settings_read(struct saved_settings *settings, int folder, struct error *error);
/* Takes over `catalog->file`. Entries of one service are adjacent. */
[[nodiscard]] int settings_parse(struct saved_settings *settings, struct error *error);
/* nullptr if there is none. */
struct saved_setting *settings_find(const struct saved_settings *settings, uint64_t fingerprint);
/* Fills in `entry->config`. -EBADMSG for a nullptr entry. */
[[nodiscard]] int settings_resolve(struct saved_settings *settings, struct saved_setting *entry,
                                   struct error *error);
void settings_finish(struct saved_settings *settings);

#endif
