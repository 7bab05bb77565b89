#include "supervisor/begin.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/env.h"
#include "config/path.h"
#include "control/socket_path.h"
#include "core/request.h"
#include "log/log.h"
#include "net/listeners.h"
#include "os/fdstore.h"
#include "os/tree.h"
#include "state/settings.h"
#include "supervisor/inherit.h"
#include "supervisor/logging.h"
#include "supervisor/loop.h"
#include "supervisor/recover.h"
#include "supervisor/reload.h"
#include "supervisor/saved_config.h"
#include "supervisor/supervisor.h"
#include "supervisor/watch_keeper.h"

struct wrapper_source {
	char text[SERVICE_NAME_MAX + 64];
};

static struct wrapper_source wrapper_source(const char *name, uint64_t fingerprint) {
	struct wrapper_source source;
	snprintf(source.text, sizeof(source.text), "the wrapped command %s (%" PRIx64 ")", name,
	         fingerprint);
	return source;
}

static int choose_socket(struct supervisor *supervisor, const char *config_path,
                         struct error *error) {
	const struct supervisor_options *options = &supervisor->options;
	const struct config *config = options->config;
	char *peeked = config == nullptr && config_path != nullptr ? config_peek_socket(config_path)
	                                                           : nullptr;
	struct socket_spec spec = {
		.given = supervisor->handover.happened ? getenv(SOCKET_VARIABLE) : options->socket,
		.configured = config != nullptr ? config->socket : peeked,
		.config_path = config_path,
		.derive = supervisor->mode.default_socket,
		.shared = config != nullptr && config->socket_group != nullptr,
		.create = config != nullptr && !supervisor->handover.happened,
	};
	int result = socket_path_choose(&supervisor->socket, &spec, error);
	free(peeked);
	return result;
}

static int open_state(struct supervisor *supervisor, struct error *error) {
	const struct config *config = supervisor->options.config;
	const char *faulty = config == nullptr ? supervisor->options.config_path : nullptr;
	[[gnu::cleanup(buf_finish)]] struct buf resolved = {};
	int result = faulty != nullptr ? path_resolve(nullptr, faulty, &resolved, error) : 0;
	const char *path = config != nullptr ? config->path : resolved.data;
	if ((result < 0 && !supervisor->handover.happened) ||
	    (result = choose_socket(supervisor, path, error)) < 0) {
		return result;
	}
	const char *socket = supervisor->socket;
	struct saved_spec spec = {
		.socket = socket != nullptr && socket[0] != '@' ? socket : nullptr,
		.source = path,
		.version1_source = path,
		.create = config != nullptr,
		.lock = supervisor->handover.lock,
	};
	struct wrapper_source sources[2];
	if (config != nullptr && path == nullptr && spec.socket != nullptr) {
		const struct service_config *service = config->services[0];
		sources[0] = wrapper_source(service->name, service->fingerprint);
		sources[1] = wrapper_source(service->name, service_fingerprint_v1(service));
		spec.source = sources[0].text;
		spec.version1_source = sources[1].text;
	}
	return saved_open(&supervisor->saved, &spec, error);
}

/* Whether giving up would leave processes without a supervisor. */
static bool must_go_on(struct supervisor *supervisor) {
	return supervisor->saved.resumed &&
	       (supervisor->handover.happened || supervisor->options.task == SUPERVISOR_CLEAN_UP ||
	        saved_has_survivor(&supervisor->saved));
}

static int open_parts(struct supervisor *supervisor, struct error *error) {
	int folder = supervisor->saved.folder;
	int result =
		(supervisor->inherited = env_inherit()) != nullptr ? 0 : error_no_memory(error);
	if (result == 0) {
		result = logger_create(&supervisor->logger, supervisor->loop, folder, error);
	}
	if (result == 0) {
		result = listeners_create(&supervisor->listeners, supervisor->loop, folder, error);
	}
	if (result < 0) {
		return folder >= 0 ? saved_unusable(&supervisor->saved, result, error) : result;
	}
	if (supervisor->options.config != nullptr && supervisor->saved.resumed) {
		logger_configure(supervisor->logger, supervisor->options.config);
	}
	return 0;
}

/* Passes on a failure, unless there are services to supervise: then it is only reported. */
static int tolerate(struct supervisor *supervisor, int result, const struct error *error,
                    struct buf *faults) {
	if (result == 0 || !must_go_on(supervisor)) {
		return result;
	}
	log_supervisor(supervisor, LOG_ERR, "%s", error->text);
	buf_printf(faults, "%s%s",
	           faults->length > 0 ? "; " : "reexec is done, but: ", error->text);
	return 0;
}

static struct config *load_quietly(const char *path) {
	struct faults faults = {};
	struct config *config = path[0] == '/' ? config_load(path, 0, &faults) : nullptr;
	buf_finish(&faults.text);
	return config;
}

static int take_over(struct supervisor *supervisor, struct saved_settings *settings,
                     struct error *error) {
	const char *source = supervisor->saved.head->source;
	if (supervisor->options.task == SUPERVISOR_CLEAN_UP) {
		supervisor->options.config = load_quietly(source);
	}
	const struct config *config = settings->config = supervisor->options.config;
	bool respelled = config != nullptr && config->path != nullptr &&
	                 strcmp(config->path, source) != 0 &&
	                 faccessat(supervisor->saved.folder, VERSION1_SETTINGS_FILE, F_OK, 0) == 0;
	struct config *version1_config = respelled ? load_quietly(source) : nullptr;
	settings->version1_config = version1_config;
	int result = recover(supervisor, settings, error);
	config_destroy(version1_config);
	return result;
}

static int use_saved_config(struct supervisor *supervisor, const struct saved_settings *settings,
                            struct error *error) {
	struct config *config = nullptr;
	int result = saved_config_build(&config, supervisor->saved.head, settings, error);
	if (result == 0 && settings->config != nullptr &&
	    supervisor->options.task == SUPERVISOR_CLEAN_UP) {
		config->shutdown_timeout_us = settings->config->shutdown_timeout_us;
	}
	if (result < 0 || (result = apply_saved_config(supervisor, config, error)) < 0) {
		config_destroy(config);
	}
	return result;
}

/* The same file may have been reached by another path this time, and reexec must use that. */
static void note_source(struct saved *saved, const char *path) {
	if (saved->resumed && path != nullptr && strlen(path) < TABLE_WRITE_MAX) {
		table_write(&saved->head_table, saved->head->source, path, strlen(path) + 1);
	}
}

static int use_config(struct supervisor *supervisor, const struct saved_settings *settings,
                      struct buf *faults, struct error *error) {
	struct supervisor_options *options = &supervisor->options;
	if (options->task == SUPERVISOR_CLEAN_UP) {
		core_shutdown(&supervisor->core, options->grace_us);
		return use_saved_config(supervisor, settings, error);
	}
	int result = -EINVAL;
	if (options->config == nullptr) {
		error_set(error, EINVAL, "the config has faults");
	} else if ((result = apply_config(supervisor, options->config, nullptr, error)) == 0) {
		note_source(&supervisor->saved, options->config->path);
		options->config = nullptr;
		return 0;
	}
	struct error fault;
	error_set(&fault, 0, "%s; going on with the saved settings until a `reload` succeeds",
	          error->text);
	result = tolerate(supervisor, result, &fault, faults);
	return result < 0 ? result : use_saved_config(supervisor, settings, error);
}

static int load_services(struct supervisor *supervisor, struct buf *faults, struct error *error) {
	[[gnu::cleanup(settings_finish)]] struct saved_settings settings = {};
	int result = supervisor->saved.resumed ? take_over(supervisor, &settings, error) : 0;
	if (result < 0) {
		return result;
	}
	fdstore_close_unclaimed();
	return use_config(supervisor, &settings, faults, error);
}

int supervisor_begin(struct supervisor *supervisor, struct error *error) {
	int result = open_state(supervisor, error);
	if (result == 0 && supervisor->options.config == nullptr && !must_go_on(supervisor)) {
		result = error_set(error, ENOENT, "no service is left to take over");
	}
	if (result < 0 || (result = loop_begin(supervisor, error)) < 0) {
		return result;
	}
	repair_begin(supervisor);
	keeping_begin(supervisor);
	[[gnu::cleanup(buf_finish)]] struct buf faults = {};
	if ((result = signals_begin(supervisor, error)) < 0 ||
	    (result = open_parts(supervisor, error)) < 0 ||
	    (result = tolerate(supervisor, inherit_sockets(supervisor, error), error, &faults)) <
	            0 ||
	    (result = load_services(supervisor, &faults, error)) < 0 ||
	    (result = tolerate(supervisor, repair_open(supervisor, error), error, &faults)) < 0) {
		return result;
	}
	config_destroy(supervisor->options.config);
	supervisor->options.config = nullptr;
	systemd_begin(&supervisor->systemd, supervisor->loop, &supervisor->core);
	if (supervisor->mode.many_services) {
		/* So that a stop can still look for orphans when no descriptor is to be had. */
		[[gnu::cleanup(buf_finish)]] struct buf orphans = {};
		tree_orphans(&orphans);
	}
	handover_answer(supervisor, faults.data);
	supervisor->signals.reap_due = supervisor->handover.happened || supervisor->init;
	return 0;
}
