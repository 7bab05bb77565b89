#include "config/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "config/config.h"
#include "config/preview.h"
#include "config/schedule.h"
#include "config/words.h"

/* Returns 0 or -ENOMEM. */
static int find_longest_chain(const struct config *config, usec_t *longest_us) {
	size_t count = config->service_count;
	usec_t *stop_us = calloc(2 * count + 1, sizeof(*stop_us));
	if (stop_us == nullptr) {
		return -ENOMEM;
	}
	usec_t *chain_us = stop_us + count;
	for (size_t i = 0; i < count; i++) {
		stop_us[i] = config->services[i]->shared->grace_us;
	}
	int status = config_stop_chains(config, stop_us, chain_us);
	*longest_us = 0;
	for (size_t i = 0; i < count; i++) {
		*longest_us = chain_us[i] > *longest_us ? chain_us[i] : *longest_us;
	}
	free(stop_us);
	return status;
}

static void add_string(struct buf *out, const char *before, const char *text) {
	buf_add_text(out, before);
	if (text != nullptr) {
		buf_add_json(out, text, strlen(text));
	} else {
		buf_add_text(out, "null");
	}
}

static void add_env(struct buf *out, const struct env *env) {
	const char *separator = "";
	buf_add_text(out, ", \"env\": {");
	for (char *const *entry = env->items; *entry != nullptr; entry++) {
		const char *equals = strchr(*entry, '=');
		if (equals != nullptr && !preview_is_placeholder(*entry)) {
			buf_add_text(out, separator);
			buf_add_json(out, *entry, (size_t)(equals - *entry));
			add_string(out, ": ", equals + 1);
			separator = ", ";
		}
	}
	buf_add_char(out, '}');
}

/* The load has vouched for all of this, except for env files that are not there yet. */
static int foresee(const struct service_config *service, char *const *inherited,
                   struct preview *preview, struct strv *argv, struct error *error) {
	int status = preview_start(preview, service, inherited, true, error);
	preview->env.incomplete = true;
	for (const char *const *file = service->shared->env_files; status == 0 && *file != nullptr;
	     file++) {
		status = env_add_file(&preview->env, *file, error) == -ENOMEM ? -ENOMEM : 0;
	}
	for (const char *const *line = service->shared->env; status == 0 && *line != nullptr;
	     line++) {
		status = env_add_line(&preview->env, *line, error);
	}
	return status < 0 ? status : words_expand(service->command, &preview->env, argv, error);
}

static int add_service(struct buf *out, const struct service_config *service,
                       char *const *inherited, bool show_env, struct error *error) {
	[[gnu::cleanup(preview_finish)]] struct preview preview = {0};
	[[gnu::cleanup(strv_finish)]] struct strv argv = {0};
	int status = foresee(service, inherited, &preview, &argv, error);
	if (status < 0) {
		return error_wrap(error, -status, "%s", service->name);
	}
	add_string(out, "{\"name\": ", service->name);
	for (size_t i = 0; i < argv.count; i++) {
		add_string(out, i == 0 ? ", \"argv\": [" : ", ", argv.items[i]);
	}
	add_string(out, "], \"user\": ", service->shared->user);
	add_string(out, ", \"directory\": ", service->shared->directory);
	buf_printf(out, ", \"instances\": %u, \"autostart\": %s, \"grace\": ", service->instances,
	           service->autostart ? "true" : "false");
	buf_add_seconds(out, service->shared->grace_us);
	add_string(out, ", \"stop_signal\": ", format_signal(service->stop_signal).text);
	if (service->shared->schedule != nullptr) {
		buf_add_text(out, ", \"next_runs\": [");
		schedule_add_preview(out, service->shared->schedule, service->shared->timezone,
		                     true);
		buf_add_char(out, ']');
	}
	if (show_env) {
		add_env(out, &preview.env);
	}
	buf_add_char(out, '}');
	return 0;
}

static int add_json(struct buf *out, const struct config *config, usec_t chain_us, bool show_env,
                    struct error *error) {
	char **inherited = env_inherit();
	int status = inherited != nullptr ? 0 : error_no_memory(error);
	buf_add_text(out, "{\"services\": [");
	for (size_t i = 0; status == 0 && i < config->service_count; i++) {
		buf_add_text(out, i > 0 ? ",\n  " : "\n  ");
		status = add_service(out, config->services[i], inherited, show_env, error);
	}
	buf_add_text(out, "\n], \"longest_shutdown\": ");
	buf_add_seconds(out, usec_min(chain_us, config->shutdown_timeout_us));
	buf_add_text(out, "}\n");
	free(inherited);
	return status;
}

/* In plain seconds, as Docker and Kubernetes want their timeouts. */
static void add_summary(struct buf *out, const char *path, const struct config *config,
                        usec_t chain_us) {
	buf_printf(out, "%s: ok, %zu service%s\nlongest shutdown: ", path, config->service_count,
	           config->service_count == 1 ? "" : "s");
	buf_add_seconds(out, usec_min(chain_us, config->shutdown_timeout_us));
	if (chain_us > config->shutdown_timeout_us) {
		buf_add_text(out, "s, set by shutdown_timeout; the graces along the longest chain "
		                  "add up to ");
		buf_add_seconds(out, chain_us);
	}
	buf_add_text(out, "s\nGive Docker, Kubernetes or systemd a stop timeout above the longest "
	                  "shutdown.\n");
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service_config *job = config->services[i];
		if (job->shared->schedule != nullptr) {
			buf_printf(out, "%s: next runs ", job->name);
			schedule_add_preview(out, job->shared->schedule, job->shared->timezone,
			                     false);
			buf_add_char(out, '\n');
		}
	}
}

enum result config_report(const char *path, bool json, bool show_env, struct buf *out,
                          struct buf *err) {
	struct faults faults = {0};
	struct config *config = config_load(path, CONFIG_LOOK_AROUND, &faults);
	buf_add(err, faults.text.data, faults.text.length);
	buf_finish(&faults.text);
	if (config == nullptr) {
		return RESULT_USAGE;
	}
	[[gnu::cleanup(buf_finish)]] struct buf report = {0};
	struct error error;
	usec_t chain_us = 0;
	int status = find_longest_chain(config, &chain_us) < 0 ? error_no_memory(&error) : 0;
	if (status == 0 && json) {
		status = add_json(&report, config, chain_us, show_env, &error);
	} else if (status == 0) {
		add_summary(&report, path, config, chain_us);
	}
	config_destroy(config);
	if (status < 0 || report.failed) {
		buf_printf(err, "%s: %s\n", path, status < 0 ? error.text : "out of memory");
		return RESULT_FAILED;
	}
	buf_add(out, report.data, report.length);
	return RESULT_OK;
}
