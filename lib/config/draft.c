#include "config/draft.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/packer.h"
#include "config/value.h"

static const char *const no_items[] = {nullptr};

static void *field_of(struct draft *draft, const struct key *key) {
	char *settings = key->section == SECTION_SERVICE ? (char *)&draft->service
	                                                 : (char *)&draft->supervisor;
	return settings + key->offset;
}

void draft_init(struct draft *draft) {
	*draft = (struct draft){.supervisor.shutdown_timeout_us = USEC_NEVER};
	struct service_config *service = &draft->service;
	service->env = service->env_files = service->needs = service->after = no_items;
	service->log_stderr.kind = LOG_KIND_WITH_STDOUT;
	for (const struct key *key = &config_keys[KEY_COMMAND]; key < config_keys + KEY_COUNT;
	     key++) {
		struct error never;
		if (key->flags & KEY_PRESET) {
			(void)value_parse(draft, key, key->default_text, field_of(draft, key),
			                  &never);
		} else if (key->unset != 0) {
			value_store(key, field_of(draft, key), key->unset);
		}
	}
	draft->blank = *service;
}

void draft_finish(struct draft *draft) {
	buf_finish(&draft->env);
	buf_finish(&draft->env_files);
	buf_finish(&draft->needs);
	buf_finish(&draft->after);
	strv_finish(&draft->owned);
}

void draft_begin(struct draft *draft, const char *name) {
	draft_finish(draft);
	draft->service = draft->blank;
	draft->service.name = name;
}

const char *draft_keep(struct draft *draft, struct buf *text) {
	char *kept = buf_take(text);
	return strv_take(&draft->owned, kept) == 0 ? kept : nullptr;
}

void draft_unset(struct draft *draft, enum key_id id) {
	const struct key *key = &config_keys[id];
	if (key->section == SECTION_SERVICE) {
		memcpy(field_of(draft, key), (char *)&draft->blank + key->offset, key->size);
	}
	draft->service.keys_given &= ~key_bit(id);
}

int draft_set(struct draft *draft, const struct key *key, const char *text, struct error *error) {
	if ((key->flags & KEY_RESETS) && strcasecmp(text, key->default_text) == 0) {
		draft_unset(draft, key_id(key));
		return 0;
	}
	int status = value_parse(draft, key, text, field_of(draft, key), error);
	if (status == 0) {
		draft->service.keys_given |= key_bit(key_id(key));
	}
	return status;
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
	bool oneshot = service->type == TYPE_ONESHOT, listens = service->listen_count > 0;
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
		service->restart_delay_us =
			usec_min(service->restart_delay_us, service->restart_max_delay_us);
	}
	/* Nothing doubles to nothing, and a service that fails at once would then spin. */
	if (service->restart_delay_us < USEC_PER_MS) {
		service->restart_delay_us = USEC_PER_MS;
	}
	if (service->restart_max_delay_us < service->restart_delay_us) {
		service->restart_max_delay_us = service->restart_delay_us;
	}
	service->stop_signal_given = service_has(service, KEY_STOP_SIGNAL);
	settle_logs(service);
}

static const char *const *pack_gathered(struct packer *packer, const struct buf *list) {
	size_t count = list->length / sizeof(char *);
	return count > 0 ? (const char *const *)pack_texts(packer, (const void *)list->data, count)
	                 : no_items;
}

static struct service_config pack(struct packer *packer, const struct draft *draft) {
	struct service_config copy = draft->service;
	packer->used = sizeof(copy);
	copy.limits = pack_bytes(packer, draft->limits, copy.limit_count * sizeof(struct limit));
	copy.listen = pack_bytes(packer, draft->listen, copy.listen_count * sizeof(struct address));
	copy.env = pack_gathered(packer, &draft->env);
	copy.env_files = pack_gathered(packer, &draft->env_files);
	copy.needs = pack_gathered(packer, &draft->needs);
	copy.after = pack_gathered(packer, &draft->after);
	if (copy.argv != nullptr) {
		copy.argv =
			(const char *const *)pack_texts(packer, copy.argv, texts_count(copy.argv));
	}
	const char **texts[] = {
		&copy.name,          &copy.command,  &copy.directory,       &copy.pid_file,
		&copy.user,          &copy.group,    &copy.on_shutdown,     &copy.ready.target,
		&copy.health.target, &copy.log.path, &copy.log_stderr.path,
	};
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		*texts[i] = pack_text(packer, *texts[i]);
	}
	copy.references = 1;
	return copy;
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
	sort_without_repeats(&draft->needs);
	sort_without_repeats(&draft->after);
	struct packer packer = {0};
	pack(&packer, draft);
	struct service_config *service = malloc(packer.used);
	if (service != nullptr) {
		packer.block = (char *)service;
		*service = pack(&packer, draft);
	}
	return service;
}
