/* A service's settings as saved state holds them: lines of a name and one quoted word. */
#include <errno.h>
#include <string.h>

#include "config/draft_parse.h"
#include "config/value.h"
#include "config/words.h"

/* The lines that are not keys. */
#define ARGUMENT "argument"
#define FILE_VARIABLE "file_variable"

static void add_line(struct buf *text, const char *name, const char *value) {
	buf_add_text(text, name);
	buf_add_char(text, ' ');
	words_quote(text, value);
	buf_add_char(text, '\n');
}

/* Version 1 had another default for `handoff`, so it is saved even where it was not written. */
static bool is_saved(const struct service_config *service, enum key_id id) {
	return service_has(service, id) || (id == KEY_HANDOFF && service->listen_count > 0);
}

static void save_keys(const struct service_config *service, bool secret, struct buf *text) {
	[[gnu::cleanup(buf_finish)]] struct buf value = {};
	for_each_service_key (key) {
		if (!is_saved(service, key_id(key)) || ((key->flags & KEY_SECRET) != 0) != secret) {
			continue;
		}
		for (size_t i = 0; value_format(service, key, i, &value); i++) {
			add_line(text, key->name, buf_text(&value));
			text->failed |= value.failed;
			buf_clear(&value);
		}
	}
}

void service_config_save(const struct service_config *service, struct buf *text) {
	save_keys(service, false, text);
}

void service_config_save_secrets(const struct service_config *service, struct buf *text) {
	save_keys(service, true, text);
	for (size_t i = 0; service->argv != nullptr && service->argv[i] != nullptr; i++) {
		add_line(text, ARGUMENT, service->argv[i]);
	}
	for (const char *variable = nullptr;
	     (variable = service_next_file_variable(service, variable)) != nullptr;) {
		add_line(text, FILE_VARIABLE, variable);
	}
}

struct restoration {
	struct draft draft;
	struct strv words, argv;
	struct buf file_variables;
};

static void restoration_finish(struct restoration *restoration) {
	draft_finish(&restoration->draft);
	strv_finish(&restoration->words);
	strv_finish(&restoration->argv);
	buf_finish(&restoration->file_variables);
}

static int restore_line(struct restoration *restoration, const char *name, const char *value,
                        struct error *error) {
	if (value != nullptr && strcmp(name, ARGUMENT) == 0) {
		return strv_add(&restoration->argv, value) < 0 ? error_no_memory(error) : 0;
	}
	if (value != nullptr && strcmp(name, FILE_VARIABLE) == 0) {
		buf_add(&restoration->file_variables, value, strlen(value) + 1);
		return 0;
	}
	const struct key *key = key_find(name, strlen(name));
	if (key == nullptr || key->section != SECTION_SERVICE || value == nullptr) {
		return error_set(error, EINVAL, "\"%.80s\" does not belong there", name);
	}
	int status = draft_set(&restoration->draft, key, value, error);
	return status < 0 ? error_wrap(error, -status, "%s", key->name) : 0;
}

int service_config_restore(const char *name, uint64_t fingerprint, const char *text,
                           struct service_config **service, struct error *error) {
	[[gnu::cleanup(restoration_finish)]] struct restoration restoration = {};
	struct draft *draft = &restoration.draft;
	const struct strv *words = &restoration.words;
	draft_init(draft);
	draft_begin(draft, name);
	draft->folder = "/";
	draft->grace_may_be_none = true;
	int status = words_split(text, &restoration.words, error);
	for (size_t i = 0; status == 0 && i < words->count; i += 2) {
		status = restore_line(&restoration, words->items[i], words->items[i + 1], error);
	}
	if (status < 0) {
		return error_wrap(error, -status, "the saved settings of %s", name);
	}
	if (draft->service.listen_count > 0 && !service_has(&draft->service, KEY_HANDOFF)) {
		draft->service.handoff = HANDOFF_SOCKET;
	}
	draft_settle(draft);
	draft->service.fingerprint = draft->service.release = fingerprint;
	draft->service.argv = (const char *const *)restoration.argv.items;
	*service = draft_pack(draft);
	if (*service != nullptr &&
	    service_set_file_variables(*service, &restoration.file_variables, nullptr) < 0) {
		service_config_unref(*service);
		*service = nullptr;
	}
	return *service != nullptr ? 0 : error_no_memory(error);
}
