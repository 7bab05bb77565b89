/* What release.c and release_resolve.c share. */
#ifndef CONFIG_RELEASE_INTERNAL_H
#define CONFIG_RELEASE_INTERNAL_H

#include "config/release.h"
#include "config/symlinks.h"

struct release_contents {
	struct symlinks symlinks;
	size_t unwritten; /* how many of the last links come from an inherited PATH, not the config
	                   */
	struct strv env_texts; /* one for each of the env files */
};

struct pins {
	struct service_config config; /* it borrows all that it points to from `settings` */
	struct service_config *settings;
	struct release_contents contents;
	uint64_t fingerprint; /* see release_fingerprint */
	size_t main_pin;      /* the link that stands for it, or SIZE_MAX */
};

void release_contents_finish(struct release_contents *contents);
/* A new reference, or nullptr if no such release exists. */
struct service_config *release_find(struct service_config *settings, uint64_t id);
/* A new reference, or nullptr without memory. It may take what `contents` has. */
struct service_config *release_make(struct service_config *settings,
                                    struct release_contents *contents);

#endif
