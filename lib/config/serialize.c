/* A service's settings as saved state holds them: lines of a key and one quoted word. */
#include <errno.h>
#include <string.h>

#include "config/value.h"
#include "config/words.h"

void service_config_save(const struct service_config *service, struct buf *text) {
	[[gnu::cleanup(buf_finish)]] struct buf value = {0};
	for (const struct key *key = &config_keys[KEY_COMMAND]; key < config_keys + KEY_COUNT;
	     key++) {
		if (!service_has(service, key_id(key)) || (key->flags & KEY_SECRET)) {
			continue;
		}
		for (size_t i = 0; value_format(service, key, i, &value); i++) {
			buf_add_text(text, key->name);
			buf_add_char(text, ' ');
			words_quote(text, buf_text(&value));
			buf_add_char(text, '\n');
			text->failed |= value.failed;
			buf_clear(&value);
		}
	}
}

static int restore_keys(struct draft *draft, const struct strv *words, struct error *error) {
	for (size_t i = 0; i < words->count; i += 2) {
		const char *name = words->items[i], *value = words->items[i + 1];
		const struct key *key = key_find(name, strlen(name));
		if (key == nullptr || key->section != SECTION_SERVICE ||
		    (key->flags & KEY_SECRET) || value == nullptr) {
			return error_set(error, EINVAL, "\"%.80s\" does not belong there", name);
		}
		int status = draft_set(draft, key, value, error);
		if (status < 0) {
			return error_wrap(error, -status, "%s", key->name);
		}
	}
	return 0;
}

int service_config_restore(const char *name, uint64_t fingerprint, const char *text,
                           struct service_config **service, struct error *error) {
	[[gnu::cleanup(strv_finish)]] struct strv words = {0};
	[[gnu::cleanup(draft_finish)]] struct draft draft;
	draft_init(&draft);
	draft_begin(&draft, name);
	draft.folder = "/";
	int status = words_split(text, &words, error);
	if (status == 0) {
		status = restore_keys(&draft, &words, error);
	}
	if (status < 0) {
		return error_wrap(error, -status, "the saved settings of %s", name);
	}
	draft_settle(&draft);
	draft.service.fingerprint = fingerprint;
	*service = draft_pack(&draft);
	return *service != nullptr ? 0 : error_no_memory(error);
}
