/* Random config files, edits to them, and the structures that lib/config would make of them. */
#include <signal.h>
#include <stdlib.h>

#include "sim.h"

static const char *const names[SERVICES_MAX] = {"a", "b", "c", "d"};

/* One allocation that begins with the service_config, as service_config_unref expects. */
struct loaded {
	struct settings settings;
	const char *needs[SERVICES_MAX], *after[SERVICES_MAX];
};

/* Settings are copied by value, so a change goes to a new block. No seed comes near using all. */
struct service_shared *shared_edit(struct service_config *config) {
	static struct service_shared blocks[4096];
	static size_t used;
	struct service_shared *block = &blocks[used++ % COUNT_OF(blocks)];
	*block = *config->shared;
	config->shared = block;
	return block;
}

/* Keys that a running process need not know of. */
static void invent_live_keys(unsigned service) {
	struct settings *settings = &world.file.services[service];
	struct service_config *config = &settings->config;
	struct service_shared *shared = shared_edit(config);
	bool oneshot = config->type == TYPE_ONESHOT;
	unsigned earlier = (1U << service) - 1;
	unsigned allowed = world.file.reversed ? ~earlier << 1 : earlier;
	settings->needs = roll(1U << SERVICES_MAX) & allowed;
	settings->after = chance(30) ? roll(1U << SERVICES_MAX) & allowed : 0;
	config->instances = chance(60) ? 1 : 1 + roll(INSTANCES_MAX);
	config->autostart = chance(85);
	config->essential = chance(4);
	config->restart = chance(50) ? RESTART_NEVER : RESTART_ON_FAILURE;
	if (!oneshot && chance(60)) {
		config->restart = RESTART_ALWAYS;
	}
	shared->restart_delay_us = chance(10) ? 0 : MS(100);
	shared->restart_max_delay_us = MS(2000);
	shared->restart_limit = chance(70) ? 0 : 1 + roll(3);
	shared->ready_timeout_us = chance(60) ? USEC_UNSET : READY_TIMEOUT_US;
	shared->health.kind = !oneshot && chance(15) ? CHECK_TCP : CHECK_NONE;
	shared->health_interval_us = MS(2000);
	shared->health_timeout_us = MS(500);
	shared->soak_us = chance(30) ? 0 : SOAK_US;
	config->soak_errors = true;
	shared->health_failures = 1 + roll(2);
}

static void invent_service(unsigned service, enum service_type type) {
	static const enum check_kind signs[] = {CHECK_STARTED, CHECK_STARTED, CHECK_NOTIFY,
	                                        CHECK_FD,      CHECK_DELAY,   CHECK_EXEC};
	struct service_config *config = &world.file.services[service].config;
	bool oneshot = type == TYPE_ONESHOT;
	world.versions++;
	*config = (struct service_config){
		.name = names[service],
		.command = "program",
		.fingerprint = world.versions,
		.release = world.versions,
		.shared = &service_shared_none,
		.type = type,
		.completes = oneshot,
		.stop_signal = SIGTERM,
		.ready.delay_us = MS(500),
	};
	struct service_shared *shared = shared_edit(config);
	shared->success_codes[0] = 1;
	config->listen_count = !oneshot && chance(50);
	config->handoff = chance(30) ? HANDOFF_SOCKET : chance(50) ? HANDOFF_AUTO : HANDOFF_HTTP;
	config->stop_group = chance(10);
	shared->schedule = oneshot && chance(30) ? "@daily" : nullptr;
	shared->timeout_us = oneshot && chance(20) ? READY_TIMEOUT_US : USEC_NEVER;
	config->overlap = !oneshot && chance(config->listen_count > 0 ? 85 : 30);
	config->ready.kind = oneshot ? CHECK_NONE : signs[roll(COUNT_OF(signs))];
	if (config->listen_count > 0 && chance(50)) {
		config->ready.kind = CHECK_ACCEPT;
	}
	shared->watchdog_us = !oneshot && chance(10) ? MS(4000) : 0;
	shared->on_shutdown = chance(40) ? "hook" : nullptr;
	config->drain_signal = chance(25) ? SIGUSR1 : 0;
	shared->grace_us = GRACE_LONGEST_US >> roll(3);
	shared->drain_delay_us = chance(25) ? MS(250) : 0;
	shared->drain_timeout_us = chance(25) ? MS(500) : USEC_UNSET;
	invent_live_keys(service);
}

static enum service_type any_type(void) {
	return chance(25) ? TYPE_ONESHOT : chance(10) ? TYPE_FORKING : TYPE_SIMPLE;
}

void file_invent(void) {
	world.file.present = (2U << roll(SERVICES_MAX)) - 1;
	world.file.shutdown_timeout_us = chance(25) ? MS(3000) : USEC_NEVER;
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		invent_service(service, any_type());
	}
}

void file_edit(void) {
	do {
		unsigned service = roll(SERVICES_MAX);
		unsigned edit = roll(20);
		if (edit < 10) {
			invent_service(service, world.file.services[service].config.type);
		} else if (edit < 11) {
			invent_service(service, any_type());
		} else if (edit < 15) {
			invent_live_keys(service);
		} else if (edit < 19) {
			world.file.present ^= 1U << service;
		} else {
			world.file.reversed = !world.file.reversed;
			for (service = 0; service < SERVICES_MAX; service++) {
				invent_live_keys(service);
			}
		}
	} while (chance(50));
}

static void list_names(const char **list, unsigned set) {
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		if (has(set, service)) {
			*list++ = names[service];
		}
	}
}

static struct service_config *load(const struct settings *settings, unsigned present) {
	struct loaded *loaded = calloc(1, sizeof(*loaded));
	loaded->settings = *settings;
	list_names(loaded->needs, loaded->settings.needs &= present);
	list_names(loaded->after, loaded->settings.after &= present);
	struct service_config *config = &loaded->settings.config;
	config->references = 1;
	config->needs = loaded->needs;
	config->after = loaded->after;
	return config;
}

const struct settings *settings_of(const struct service_config *config) {
	return (const struct settings *)config;
}

struct service_config *settings_restore(const struct settings *settings) {
	unsigned until_failure = world.allocations_until_failure;
	world.allocations_until_failure = 0;
	struct service_config *config = load(settings, ~0U);
	world.allocations_until_failure = until_failure;
	return config;
}

static void trace_service(const struct settings *settings) {
	const struct service_config *config = &settings->config;
	trace_line("  [%s] v%u type=%d instances=%u needs=%#x after=%#x autostart=%d essential=%d "
	           "restart=%d ready=%d listen=%d overlap=%d hook=%d grace=%dms",
	           config->name, (unsigned)config->fingerprint, config->type, config->instances,
	           settings->needs, settings->after, config->autostart, config->essential,
	           config->restart, config->ready.kind, config->listen_count, config->overlap,
	           config->shared->on_shutdown != nullptr,
	           (int)(config->shared->grace_us / USEC_PER_MS));
}

struct config *file_load(const struct config_file *file) {
	/* Only the core's allocations fail. */
	unsigned until_failure = world.allocations_until_failure;
	world.allocations_until_failure = 0;
	struct config *config = calloc(1, sizeof(*config));
	config->shutdown_timeout_us = file->shutdown_timeout_us;
	config->services = calloc(SERVICES_MAX, sizeof(struct service_config *));
	config->start_order = calloc(SERVICES_MAX, sizeof(size_t));
	for (unsigned service = 0; service < SERVICES_MAX; service++) {
		if (has(file->present, service)) {
			struct service_config *loaded =
				load(&file->services[service], file->present);
			config->services[config->service_count++] = loaded;
			if (world.tracing) {
				trace_service(settings_of(loaded));
			}
		}
	}
	for (size_t i = 0; i < config->service_count; i++) {
		config->start_order[i] = file->reversed ? config->service_count - 1 - i : i;
	}
	world.allocations_until_failure = until_failure;
	return config;
}

bool model_is_job(const struct model *model) {
	const struct service_shared *shared = model->latest.config.shared;
	return shared != nullptr && shared->schedule != nullptr;
}
