/* Gives the core the releases that it launches. */
#include "config/release.h"

#include <errno.h>
#include <sys/stat.h>

#include "core/host.h"
#include "log/log.h"
#include "os/account.h"
#include "supervisor/settings.h"
#include "supervisor/supervisor.h"

/* What was seen on disk holds for one run of the core. */
static struct release_cache *current_cache(const struct supervisor *supervisor) {
	static struct release_cache cache;
	static usec_t cached_us;
	static unsigned cached_turn;
	unsigned turn = ev_iteration(supervisor->loop);
	if (cached_us != supervisor->core.now_us || cached_turn != turn) {
		cached_us = supervisor->core.now_us;
		cached_turn = turn;
		cache.settings = nullptr;
		buf_clear(&cache.plain_paths);
	}
	return &cache;
}

static bool folder_is_gone(const struct service_config *release) {
	struct stat info;
	return release_folder(release) != nullptr && stat(release_folder(release), &info) < 0 &&
	       (errno == ENOENT || errno == ENOTDIR);
}

struct service_config *host_resolve(struct core *core, struct service_config *config, bool follow,
                                    const struct service_config *rejected) {
	struct supervisor *supervisor = core->host;
	bool gone = !follow && folder_is_gone(config);
	struct release_query query = {
		.follow = follow || gone,
		.rejected = rejected,
		.layers.inherited = supervisor->inherited,
		.cache = current_cache(supervisor),
	};
	struct error error;
	const struct account *account;
	if (config->shared->user != nullptr &&
	    account_find(config->shared->user, config->shared->group, &account, &error) == 0) {
		query.layers.account = account->variables.items;
	}
	struct service_config *release;
	if (release_resolve(config, &query, &release, &error) < 0) {
		/* The launch reports the fault, or runs on the env files as they were. */
		return service_config_ref(follow ? release_settings(config) : config);
	}
	bool unsaved = release != config && (release->references == 1 || release->pins == nullptr);
	if (unsaved && settings_add(supervisor, release, &error) < 0) {
		logger_note(supervisor->logger, "%s: cannot save its release: %s", config->name,
		            error.text);
		service_config_unref(release);
		return service_config_ref(config);
	}
	if (gone) {
		logger_note(supervisor->logger,
		            "%s: the folder of its release, %s, is gone; following %s anew",
		            config->name, release_folder(config), release_link(config));
	}
	return release;
}
