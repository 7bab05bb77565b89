#include "supervisor/saved_config.h"

#include <stdlib.h>
#include <string.h>

struct ordering {
	struct config *config;
	bool *seen;
	size_t count;
};

// NOLINTNEXTLINE(misc-no-recursion): a chain is no longer than a config may be.
static void put_in_order(struct ordering *ordering, ptrdiff_t index) {
	if (index < 0 || ordering->seen[index]) {
		return;
	}
	ordering->seen[index] = true;
	const struct service_config *service = ordering->config->services[index];
	for (int list = 0; list < 2; list++) {
		const char *const *names = list == 0 ? service->needs : service->after;
		for (; *names != nullptr; names++) {
			put_in_order(ordering, config_find(ordering->config, *names));
		}
	}
	ordering->config->start_order[ordering->count++] = (size_t)index;
}

static bool order_services(struct config *config) {
	struct ordering ordering = {.config = config,
	                            .seen = calloc(config->service_count + 1, sizeof(bool))};
	config->start_order = calloc(config->service_count + 1, sizeof(size_t));
	bool ready = ordering.seen != nullptr && config->start_order != nullptr &&
	             config_index(config) == 0;
	for (size_t i = 0; ready && i < config->service_count; i++) {
		put_in_order(&ordering, (ptrdiff_t)i);
	}
	free(ordering.seen);
	return ready;
}

static bool copy_options(struct config *config, const struct saved_head *head) {
	const struct saved_options *options = &head->options;
	config->shutdown_timeout_us =
		options->shutdown_timeout_us > 0 ? options->shutdown_timeout_us : USEC_NEVER;
	config->log_format = options->log_format <= LOG_FORMAT_JSON ? options->log_format : 0;
	if (options->http.length > 0 && options->http.length <= sizeof(options->http.un)) {
		if ((config->http = malloc(sizeof(*config->http))) == nullptr) {
			return false;
		}
		*config->http = options->http;
	}
	return (head->source[0] != '/' || (config->path = strdup(head->source)) != nullptr) &&
	       (options->socket_group[0] == '\0' ||
	        (config->socket_group =
	                 strndup(options->socket_group, sizeof(options->socket_group))) != nullptr);
}

int saved_config_build(struct config **config, const struct saved_head *head,
                       const struct saved_settings *settings, struct error *error) {
	struct config *made = *config = calloc(1, sizeof(*made));
	if (made == nullptr || !copy_options(made, head) ||
	    (made->services = calloc(settings->entries.length / sizeof(struct saved_setting) + 1,
	                             sizeof(void *))) == nullptr) {
		return error_no_memory(error);
	}
	const struct saved_setting *entries = (void *)settings->entries.data;
	for (size_t i = 0; i < settings->entries.length / sizeof(*entries); i++) {
		if (!entries[i].in_config) {
			continue;
		}
		int result = settings_restore(settings, &entries[i],
		                              &made->services[made->service_count], error);
		if (result < 0) {
			return result;
		}
		made->service_count++;
	}
	return order_services(made) ? 0 : error_no_memory(error);
}
