/* Reads saved settings back, for a takeover. */
#ifndef SUPERVISOR_SETTINGS_READ_H
#define SUPERVISOR_SETTINGS_READ_H

#include "config/config.h"

struct saved_setting {
	uint64_t number, fingerprint;
	const char *name, *body;
	struct service_config *config; /* once it has been asked for */
	struct saved_setting *latest;  /* of the same service */
	bool version1;
	bool in_config;   /* it is the latest of a service that has not been removed */
	bool saved_again; /* under the number that it has now */
};

struct saved_settings {
	/* Both may be nullptr. `config` supplies secrets that were lost, where it is unchanged. */
	const struct config *config;
	const struct config *version1_config; /* the same file, by the path that version 1 used */
	struct buf version1_file, text;
	struct buf entries; /* in the order read */
	struct saved_setting **by_number;
	size_t count;
};

/* `memory` is the memfd, or 0. */
[[nodiscard]] int settings_read(struct saved_settings *settings, int folder, int memory,
                                struct error *error);
/* The part of that which follows the reading of `version1_file` and `text`. */
[[nodiscard]] int settings_parse(struct saved_settings *settings, struct error *error);
void settings_finish(struct saved_settings *settings);

/* nullptr if there is none. */
struct saved_setting *settings_find(const struct saved_settings *settings, uint64_t number);
/*
 * Fills in `entry->config`, whose `release` differs from the entry's number if it is from version 1
 * or its pins were lost. -EBADMSG for a nullptr entry.
 */
[[nodiscard]] int settings_resolve(struct saved_settings *settings, struct saved_setting *entry,
                                   struct error *error);
/* A new reference. Unlike settings_resolve, it takes no live key from `settings->config`. */
[[nodiscard]] int settings_restore(const struct saved_settings *settings,
                                   const struct saved_setting *entry,
                                   struct service_config **service, struct error *error);

#endif
