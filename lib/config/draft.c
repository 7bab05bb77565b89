#include "config/draft.h"

#include <stdlib.h>
#include <string.h>

void *draft_field(struct draft *draft, const struct key *key) {
	char *settings = key->section == SECTION_SUPERVISOR ? (char *)&draft->supervisor
	                 : key->flags & KEY_SHARED          ? (char *)&draft->shared
	                                                    : (char *)&draft->service;
	return settings + key->offset;
}

void draft_finish(struct draft *draft) {
	for (size_t i = 0; i < KEY_COUNT; i++) {
		if (draft->lists[i].data != nullptr) {
			buf_finish(&draft->lists[i]);
		}
	}
	strv_finish(&draft->owned);
}

void draft_begin(struct draft *draft, const char *name) {
	draft_finish(draft);
	draft->service = draft->blank;
	draft->service.name = name;
	draft->shared = draft->blank_shared;
	draft->service.shared = &draft->shared;
}

const char *draft_keep(struct draft *draft, struct buf *text) {
	char *kept = buf_take(text);
	return strv_take(&draft->owned, kept) == 0 ? kept : nullptr;
}

void draft_unset(struct draft *draft, enum key_id id) {
	const struct key *key = &config_keys[id];
	if (key->section == SECTION_SERVICE) {
		memcpy(draft_field(draft, key), service_field(&draft->blank, key), key->size);
		draft->lists[id].length = 0;
	}
	key_set_remove(&draft->service.keys_given, id);
}

static void settle_logs(struct service_config *service) {
	struct log_target *out = &service->log, *err = &service->log_stderr;
	if (out->kind == LOG_KIND_FILE && err->kind == LOG_KIND_FILE &&
	    strcmp(out->path, err->path) == 0) {
		*err = (struct log_target){.kind = LOG_KIND_WITH_STDOUT};
	}
	if (service_has(service, KEY_LOG_FORMAT) || err->kind == LOG_KIND_WITH_STDOUT) {
		err->format = out->format;
	}
}

void draft_settle(struct draft *draft) {
	struct service_config *service = &draft->service;
	struct service_shared *shared = &draft->shared;
	bool oneshot = service->type == TYPE_ONESHOT, listens = service->listen_count > 0;
	service->completes = oneshot;
	service->repeatable = !oneshot || shared->schedule != nullptr;
	if (!service_has(service, KEY_RESTART)) {
		service->restart = oneshot || service->essential ? RESTART_NEVER : RESTART_ALWAYS;
	}
	if (!service_has(service, KEY_READY)) {
		service->ready.kind = oneshot ? CHECK_NONE : listens ? CHECK_ACCEPT : CHECK_STARTED;
	}
	if (!service_has(service, KEY_OVERLAP)) {
		service->overlap = listens;
	}
	if (!service_has(service, KEY_RESTART_DELAY)) {
		shared->restart_delay_us =
			usec_min(shared->restart_delay_us, shared->restart_max_delay_us);
	}
	/* Nothing doubles to nothing, and a service that fails at once would then spin. */
	if (shared->restart_delay_us < USEC_PER_MS) {
		shared->restart_delay_us = USEC_PER_MS;
	}
	if (shared->restart_max_delay_us < shared->restart_delay_us) {
		shared->restart_max_delay_us = shared->restart_delay_us;
	}
	service->stop_signal_given = service_has(service, KEY_STOP_SIGNAL);
	settle_logs(service);
}

static int compare_names(const void *a, const void *b) {
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_without_repeats(struct buf *list) {
	const char **names = (void *)list->data;
	size_t count = list->length / sizeof(*names), kept = 1;
	if (count < 2) {
		return;
	}
	qsort(names, count, sizeof(*names), compare_names);
	for (size_t i = 1; i < count; i++) {
		if (strcmp(names[i], names[kept - 1]) != 0) {
			names[kept++] = names[i];
		}
	}
	list->length = kept * sizeof(*names);
}

struct service_config *draft_pack(struct draft *draft) {
	for_each_service_key (key) {
		struct buf *list = &draft->lists[key_id(key)];
		if (list->length == 0) {
			continue;
		}
		if (key->kind == VALUE_NAMES) {
			sort_without_repeats(list);
		}
		buf_add(list, no_texts, sizeof(no_texts));
		if (list->failed) {
			return nullptr;
		}
		*(const void **)draft_field(draft, key) = list->data;
	}
	draft->service.limits = draft->limits;
	draft->service.listen = draft->listen;
	return service_config_copy(&draft->service);
}
