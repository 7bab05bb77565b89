/* Releases: one link, the folders that it has led to, and what is wrong with each. */
#include "sim.h"

struct service_config *__wrap_release_rebase(struct service_config *release,
                                             struct service_config *settings);
const char *__wrap_release_folder(const struct service_config *release);
const char *__wrap_release_name(const struct service_config *release);

void link_move(unsigned flawed_percent) {
	if (world.link + 1 == FOLDERS_MAX) {
		return;
	}
	world.link++;
	TRACE("the link moves to folder %u", world.link);
	if (chance(flawed_percent)) {
		unsigned service = roll(SERVICES_MAX);
		world.flaws[world.link][service] = 1 + roll(FLAW_COUNT - 1);
		TRACE("where %c has flaw %d", 'a' + service, world.flaws[world.link][service]);
	}
}

enum flaw flaw_of(const struct run *run) {
	return world.flaws_mended ? FLAW_NONE : world.flaws[run->folder][run->model->service];
}

static struct service_config *in_folder(const struct service_config *config, unsigned folder) {
	struct settings settings = *settings_of(config);
	settings.folder = folder;
	settings.config.release = config->fingerprint | (uint64_t)folder << 32;
	return settings_restore(&settings);
}

struct service_config *host_resolve(struct core *core, struct service_config *config, bool follow,
                                    const struct service_config *rejected) {
	host_now(core); /* where the supervisor may die */
	bool pinned = settings_of(config)->folder != 0 && !follow;
	return pinned ? service_config_ref(config) : in_folder(config, world.link);
}

struct service_config *__wrap_release_rebase(struct service_config *release,
                                             struct service_config *settings) {
	return in_folder(settings, settings_of(release)->folder);
}

const char *__wrap_release_folder(const struct service_config *release) {
	static char names[FOLDERS_MAX][3];
	unsigned folder = settings_of(release)->folder;
	names[folder][0] = (char)('0' + folder / 10);
	names[folder][1] = (char)('0' + folder % 10);
	return folder != 0 ? names[folder] : nullptr;
}

const char *__wrap_release_name(const struct service_config *release) {
	return __wrap_release_folder(release);
}
