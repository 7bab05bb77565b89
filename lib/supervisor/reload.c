#include "supervisor/reload.h"

#include <stdlib.h>
#include <string.h>

#include "control/endpoint.h"
#include "core/request.h"
#include "core/view.h"
#include "log/log.h"
#include "os/account.h"
#include "supervisor/logging.h"
#include "supervisor/recycle.h"
#include "supervisor/settings.h"
#include "supervisor/supervisor.h"

static int hand_to_core(struct supervisor *supervisor, struct config *config,
                        struct request *request, struct error *error) {
	int result = core_apply(&supervisor->core, config, request, error);
	if (result == 0) {
		accounts_forget();
		recycle_watch_all(&supervisor->core);
		logger_configure(supervisor->logger, config);
		supervisor->trim_due = supervisor->mode.many_services;
	}
	return result;
}

int apply_saved_config(struct supervisor *supervisor, struct config *config, struct error *error) {
	(void)settings_write(supervisor, config, error);
	return hand_to_core(supervisor, config, nullptr, error);
}

/* The settings of an instance that a reload would replace, or nullptr. */
static const struct service_config *outdated_settings(const struct service *service,
                                                      const struct service_config *config) {
	for (size_t i = 0; i < service->slot_count && i < config->instances; i++) {
		if (slot_outdated(service->slots[i], config)) {
			return service->slots[i]->config;
		}
	}
	return nullptr;
}

static void describe_service(const struct service *service, const struct service_config *config,
                             struct buf *text) {
	const struct service_config *running = outdated_settings(service, config);
	[[gnu::cleanup(buf_finish)]] struct buf keys = {0};
	service_config_diff(service->config, config, &keys);
	if (keys.length == 0 && running != nullptr) {
		service_config_diff(running, config,
		                    &keys); /* the last upgrade did not get this far */
	}
	if (keys.length > 0 || running != nullptr) {
		buf_printf(text, "%s %s\n%s", running != nullptr ? "upgrade" : "change",
		           config->name, buf_text(&keys));
	}
}

static bool same_text(const char *a, const char *b) {
	return a == nullptr || b == nullptr ? a == b : strcmp(a, b) == 0;
}

static void describe_supervisor(const struct config *before, const struct config *after,
                                struct buf *text) {
	bool same_http = before->http == nullptr || after->http == nullptr
	                         ? before->http == after->http
	                         : address_equal(before->http, after->http);
	if (before->shutdown_timeout_us != after->shutdown_timeout_us) {
		buf_add_text(text, "change shutdown_timeout\n");
	}
	if (before->log_format != after->log_format) {
		buf_add_text(text, "change log_format\n");
	}
	if (!same_http) {
		buf_add_text(text, "change http\n");
	}
	if (!same_text(before->socket_group, after->socket_group)) {
		buf_add_text(text, "change socket_group, from the next `reexec` or start\n");
	}
	if (!same_text(before->socket, after->socket)) {
		buf_add_text(
			text,
			"change socket, from the next start; until then use -s with the old one\n");
	}
}

static void describe(const struct core *core, const struct config *config, struct buf *text) {
	size_t empty = text->length;
	describe_supervisor(core->config, config, text);
	for (size_t i = 0; i < core->config->service_count; i++) {
		const char *name = core->config->services[i]->name;
		if (config_find(config, name) < 0) {
			buf_printf(text, "remove %s\n", name);
		}
	}
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service *service = core_find(core, config->services[i]->name);
		if (service == nullptr || service->removed) {
			buf_printf(text, "add %s\n", config->services[i]->name);
		} else {
			describe_service(service, config->services[i], text);
		}
	}
	if (text->length == empty) {
		buf_add_text(text, "nothing has changed\n");
	}
}

int apply_config(struct supervisor *supervisor, struct config *config, struct request *request,
                 struct error *error) {
	const struct address *before =
		supervisor->endpoint != nullptr ? supervisor->core.config->http : nullptr;
	bool same =
		before != nullptr && config->http != nullptr && address_equal(before, config->http);
	struct endpoint *endpoint = nullptr;
	int result = config->http != nullptr && !same
	                     ? endpoint_create(&endpoint, supervisor->loop, &supervisor->core,
	                                       config->http, error)
	                     : 0;
	if (result == 0 && (result = settings_write(supervisor, config, error)) == 0) {
		result = hand_to_core(supervisor, config, request, error);
	}
	struct endpoint *unwanted = endpoint;
	if (result == 0 && !same) {
		unwanted = supervisor->endpoint;
		supervisor->endpoint = endpoint;
	}
	if (unwanted != nullptr) {
		endpoint_destroy(unwanted);
	}
	return result;
}

enum result reload(void *data, struct request *request, struct buf *text) {
	struct supervisor *supervisor = data;
	struct core *core = &supervisor->core;
	if (!supervisor->mode.reloadable || core->record.shutting_down) {
		buf_add_text(text, !supervisor->mode.reloadable
		                           ? "a wrapped command has no config to reload\n"
		                           : "the supervisor is shutting down\n");
		return RESULT_FAILED;
	}
	struct faults faults = {0};
	struct config *config = config_load(core->config->path, 0, &faults);
	buf_add(text, faults.text.data, faults.text.length);
	buf_finish(&faults.text);
	if (config == nullptr) {
		return RESULT_USAGE;
	}
	describe(core, config, text);
	struct error error;
	int result = request != nullptr ? apply_config(supervisor, config, request, &error) : 0;
	if (request == nullptr || result < 0) {
		config_destroy(config);
	}
	if (result < 0) {
		buf_clear(text);
		buf_printf(text, "%s\n", error.text);
		return RESULT_FAILED;
	}
	if (request != nullptr) {
		log_lines(supervisor, "reload: ", buf_text(text));
		systemd_reloading(&supervisor->systemd);
	}
	return RESULT_OK;
}

void reload_on_signal(struct supervisor *supervisor) {
	/* No one awaits the answer: whatever fails is logged as it does. */
	struct request request = {
		.verb = VERB_RELOAD, .grace_us = USEC_UNSET, .soak_us = USEC_UNSET};
	[[gnu::cleanup(buf_finish)]] struct buf text = {0};
	if (reload(supervisor, &request, &text) == RESULT_OK) {
		core_forget(&request);
		return;
	}
	log_error_lines(supervisor, "reload: ", buf_text(&text));
	log_supervisor(supervisor, LOG_ERR, "reload: nothing was changed");
	systemd_reloading(&supervisor->systemd);
}
