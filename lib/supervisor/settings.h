/* Saves the settings behind each number in the records. state/settings.h has the format. */
#ifndef SUPERVISOR_SETTINGS_H
#define SUPERVISOR_SETTINGS_H

#include "config/config.h"

struct supervisor;

/* In bytes: when the settings were last written whole, and added since. */
struct settings_sizes {
	size_t written, added;
};

/* Replaces all that is saved by those of `config`, and all that the core still uses. */
[[nodiscard]] int settings_write(struct supervisor *supervisor, const struct config *config,
                                 struct error *error);
/* Saves one more release of settings that are saved, or settings that are their own release. */
[[nodiscard]] int settings_add(struct supervisor *supervisor, const struct service_config *release,
                               struct error *error);
/* Between two runs of the core: drops what is no longer used, once enough has been added. */
void settings_compact(struct supervisor *supervisor);

#endif
