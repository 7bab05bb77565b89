/*
 * A release is what an instance is launched from: a copy of a service's settings, with the targets
 * of the links to folders on its paths, and the text of its env files. Settings with neither are
 * their own release, so every function here takes plain settings too.
 */
#ifndef CONFIG_RELEASE_H
#define CONFIG_RELEASE_H

#include "config/env.h"

/* What was found a moment ago, so that many launches look at each file once. Zeroed, it is empty.
 */
struct release_cache {
	struct buf plain_paths;
	const struct service_config *settings; /* only compared */
	uint64_t release;
};

struct release_query {
	/* Follow links anew. Otherwise only env files are read again. */
	bool follow;
	/* An env file that holds what it held for this release is not taken. May be nullptr. */
	const struct service_config *rejected;
	struct env_layers layers; /* for paths that are written with variables */
	struct release_cache *cache;
};

/* Gives a new reference, to `config` itself if nothing differs. Equal releases are one object. */
[[nodiscard]] int release_resolve(struct service_config *config, const struct release_query *query,
                                  struct service_config **release, struct error *error);
/*
 * The fingerprint that a config read now would have, if its env files held what this release's did.
 * It tells whether a reload brings anything new.
 */
uint64_t release_fingerprint(const struct service_config *release);
/* A new reference: the same release on settings that have that fingerprint. Never nullptr. */
struct service_config *release_rebase(struct service_config *release,
                                      struct service_config *settings);
/* The settings that it was made from; not a new reference. */
struct service_config *release_settings(struct service_config *release);
/* For service_config_unref: frees a config that has `pins`. */
void release_destroy(struct service_config *release);

/*
 * The folder that a link in the config led to, its last part, and that link; or nullptr. A folder
 * that is called what the link is, as in /home to /data/home, gives no name.
 */
const char *release_folder(const struct service_config *release);
const char *release_name(const struct service_config *release);
const char *release_link(const struct service_config *release);
/* Whether that link leads elsewhere by now. If so, adds where, or "nothing". */
bool release_link_moved(const struct service_config *release, struct buf *target);
/* The text of `env_files[index]`, or nullptr if it is not pinned. */
const char *release_env_text(const struct service_config *release, size_t index);

/*
 * `text` is a path, an argument or a "KEY=value". Returns it as it is, unless a path in it leads
 * through a link that has moved, or for a server through the one that names the release: then a
 * copy in `scratch` that names the pinned folder. nullptr if there is no memory for that.
 */
const char *release_path(const struct service_config *release, const char *text,
                         struct buf *scratch);
/* The same, in place, for argv or envp. `owned` gets the copies. Returns 0 or -ENOMEM. */
[[nodiscard]] int release_paths(const struct service_config *release, char **list,
                                struct strv *owned);

/* Adds the pins as text with no NUL; nothing for plain settings. It holds secrets. */
void release_save(const struct service_config *release, struct buf *text);
/* Reads that text back onto settings, as a new reference. It looks at no file. */
[[nodiscard]] int release_restore(struct service_config *settings, const char *text,
                                  struct service_config **release, struct error *error);

#endif
