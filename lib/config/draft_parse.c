#include "config/draft_parse.h"

#include <strings.h>

#include "config/value.h"

void draft_init(struct draft *draft) {
	*draft = (struct draft){.supervisor.shutdown_timeout_us = USEC_NEVER};
	struct service_config *service = &draft->service;
	service->shared = &draft->shared;
	service->log_stderr.kind = LOG_KIND_WITH_STDOUT;
	for_each_service_key (key) {
		struct error never;
		if (key->flags & KEY_PRESET) {
			(void)value_parse(draft, key, key->default_text, draft_field(draft, key),
			                  &never);
		} else if (key_is_list(key)) {
			*(const char *const **)draft_field(draft, key) = no_texts;
		} else if (key->unset != 0) {
			value_store(key, draft_field(draft, key), key->unset);
		}
	}
	draft->blank = *service;
	draft->blank_shared = draft->shared;
	draft->blank.shared = &draft->blank_shared;
}

int draft_set(struct draft *draft, const struct key *key, const char *text, struct error *error) {
	if ((key->flags & KEY_RESETS) && strcasecmp(text, key->default_text) == 0) {
		draft_unset(draft, key_id(key));
		return 0;
	}
	int status = value_parse(draft, key, text, draft_field(draft, key), error);
	if (status == 0) {
		key_set_add(&draft->service.keys_given, key_id(key));
	}
	return status;
}
