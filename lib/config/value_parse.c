/* From the text of one value to its field. */
#include "config/value.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "config/cidr.h"
#include "config/envfile.h"
#include "config/path.h"
#include "config/schedule.h"
#include "config/textfile.h"

/* `kept` gets the first `prefix` bytes of `text` as they are, and the rest as an absolute path. */
static int parse_path(struct draft *draft, const char *text, size_t prefix, const char **kept,
                      struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf path = {0};
	buf_add(&path, text, prefix);
	int status = path_resolve(draft->folder, text + prefix, &path, error);
	if (status == 0 && (*kept = draft_keep(draft, &path)) == nullptr) {
		return error_no_memory(error);
	}
	return status;
}

static int parse_log(struct draft *draft, const struct key *key, const char *text,
                     struct log_target *target, struct error *error) {
	static const struct {
		char word[16];
		enum log_kind out, err;
		enum log_format format;
	} words[] = {
		{"console", LOG_KIND_CONSOLE, LOG_KIND_CONSOLE, LOG_FORMAT_PREFIX},
		{"inherit", LOG_KIND_INHERIT, LOG_KIND_INHERIT, LOG_FORMAT_PLAIN},
		{"none", LOG_KIND_NONE, LOG_KIND_NONE, LOG_FORMAT_PLAIN},
		{"/dev/null", LOG_KIND_NONE, LOG_KIND_NONE, LOG_FORMAT_PLAIN},
		{"stdout", LOG_KIND_CONSOLE, LOG_KIND_WITH_STDOUT, LOG_FORMAT_PLAIN},
		/* These must never be rotated, and may not be ours to open. */
		{"/dev/stdout", LOG_KIND_CONSOLE, LOG_KIND_CONSOLE, LOG_FORMAT_PLAIN},
		{"/dev/fd/1", LOG_KIND_CONSOLE, LOG_KIND_CONSOLE, LOG_FORMAT_PLAIN},
		{"/proc/self/fd/1", LOG_KIND_CONSOLE, LOG_KIND_CONSOLE, LOG_FORMAT_PLAIN},
		{"/dev/stderr", LOG_KIND_CONSOLE, LOG_KIND_INHERIT, LOG_FORMAT_PLAIN},
		{"/dev/fd/2", LOG_KIND_CONSOLE, LOG_KIND_INHERIT, LOG_FORMAT_PLAIN},
		{"/proc/self/fd/2", LOG_KIND_CONSOLE, LOG_KIND_INHERIT, LOG_FORMAT_PLAIN},
	};
	struct log_target parsed = {LOG_KIND_FILE, LOG_FORMAT_TIMESTAMP, nullptr};
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (strcasecmp(text, words[i].word) == 0) {
			parsed.kind = key_id(key) == KEY_LOG ? words[i].out : words[i].err;
			parsed.format = words[i].format;
		}
	}
	int status =
		parsed.kind == LOG_KIND_FILE ? parse_path(draft, text, 0, &parsed.path, error) : 0;
	if (service_has(&draft->service, KEY_LOG_FORMAT)) {
		parsed.format = target->format;
	}
	if (status == 0) {
		*target = parsed;
	}
	return status;
}

/* `item` is nullptr if there was no memory for it. */
static int gather(struct buf *list, const char *item, size_t count_max, struct error *error) {
	if (list->length / sizeof(item) >= count_max) {
		return error_set(error, E2BIG, "a service may have at most %zu of these",
		                 count_max);
	}
	if (item != nullptr) {
		buf_add(list, &item, sizeof(item));
	}
	return item == nullptr || list->failed ? error_no_memory(error) : 0;
}

static int parse_names(struct draft *draft, const char *text, struct buf *list,
                       struct error *error) {
	int status = 0;
	while (status == 0 && *(text += strspn(text, LIST_SEPARATORS)) != '\0') {
		size_t length = strcspn(text, LIST_SEPARATORS);
		char *name = strndup(text, length);
		status = gather(list, strv_take(&draft->owned, name) == 0 ? name : nullptr,
		                CONFIG_INSTANCES_MAX, error);
		text += length;
	}
	return status;
}

/* Leaves "KEY=value", with the value still to be expanded. */
static int parse_env(struct draft *draft, const char *text, struct error *error) {
	/* "KEY=a b", as systemd has it, becomes KEY="a b". */
	size_t quoted = text[0] == '"' || text[0] == '\'';
	const char *name = text + quoted;
	size_t length = envfile_name_length(name);
	const char *equals = name + length + blanks_length(name + length);
	if (length == 0 || *equals != '=') {
		return error_set(error, EINVAL, "write it as KEY=value");
	}
	const char *value = equals + 1 + (quoted ? 0 : blanks_length(equals + 1));
	if (value != text + length + 1) {
		struct buf line = {0};
		buf_printf(&line, "%.*s=%.*s%s", (int)length, name, (int)quoted, text, value);
		text = draft_keep(draft, &line);
	}
	return gather(&draft->lists[KEY_ENV], text, SERVICE_ENV_MAX, error);
}

static int parse_env_file(struct draft *draft, const char *text, struct error *error) {
	const char *file = nullptr;
	int status = parse_path(draft, text, (size_t)(envfile_path(text) - text), &file, error);
	return status < 0 ? status
	                  : gather(&draft->lists[KEY_ENV_FILE], file, SERVICE_ENV_FILES_MAX, error);
}

/* Leaves "Name: value". The errors show none of it, as it may hold a token. */
static int parse_header(struct draft *draft, const char *text, struct buf *list,
                        struct error *error) {
	/* Quotes round all of it stay, until it is expanded. */
	int quoted = (text[0] == '"' || text[0] == '\'') && text[strlen(text) - 1] == text[0];
	text += quoted;
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) ||
	       (text[length] != '\0' && strchr("!#%&*+-.^_`|~", text[length]) != nullptr)) {
		length++;
	}
	const char *colon = text + length + blanks_length(text + length);
	if (length == 0 || *colon != ':') {
		return error_set(error, EINVAL, "write it as NAME: VALUE, like Host: example.com");
	}
	for (const char *at = colon; *at != '\0'; at++) {
		if (iscntrl((unsigned char)*at) && *at != '\t') {
			return error_set(
				error, EINVAL,
				"a header cannot hold a line break or a control character");
		}
	}
	struct buf line = {};
	buf_printf(&line, "%.*s: %s", quoted + (int)length, text - quoted,
	           colon + 1 + blanks_length(colon + 1));
	return gather(list, draft_keep(draft, &line), SERVICE_HEADERS_MAX, error);
}

static int check_account(const char *text, struct error *error) {
	const char *colon = strchr(text, ':');
	if (colon != nullptr &&
	    (colon == text || colon[1] == '\0' || strchr(colon + 1, ':') != nullptr)) {
		return error_set(error, EINVAL, "\"%.80s\" is not USER or USER:GROUP", text);
	}
	return 0;
}

static int check_networks(const char *text, struct error *error) {
	[[gnu::cleanup(buf_finish)]] struct buf networks = {};
	return cidr_list_parse(text, &networks, error);
}

static int parse_text(const struct key *key, const char *text, const char **field,
                      struct error *error) {
	int status = key->kind == VALUE_ACCOUNT    ? check_account(text, error)
	             : key->kind == VALUE_NETWORKS ? check_networks(text, error)
	             : key->kind == VALUE_SCHEDULE
	                     ? schedule_parse(text, &(struct schedule){}, error)
	                     : 0;
	if (status == 0) {
		*field = text;
	}
	return status;
}

static int parse_listen(struct draft *draft, const char *text, struct error *error) {
	uint8_t *count = &draft->service.listen_count;
	if (*count == SERVICE_LISTEN_MAX) {
		return error_set(error, E2BIG, "a service may listen on at most %d addresses",
		                 SERVICE_LISTEN_MAX);
	}
	int status = address_parse(text, draft->folder, draft->may_look_up, &draft->listen[*count],
	                           error);
	if (status == 0) {
		++*count;
	}
	return status;
}

int value_parse(struct draft *draft, const struct key *key, const char *text, void *field,
                struct error *error) {
	switch (key->kind) {
	case VALUE_TEXT:
	case VALUE_ACCOUNT:
	case VALUE_NETWORKS:
	case VALUE_SCHEDULE:
	case VALUE_COMMAND:
		return parse_text(key, text, field, error);
	case VALUE_HEADER:
		return parse_header(draft, text, &draft->lists[key_id(key)], error);
	case VALUE_PATH:
		return parse_path(draft, text, 0, field, error);
	case VALUE_CHECK:
		return check_parse(draft, key, text, field, error);
	case VALUE_LOG:
		return parse_log(draft, key, text, field, error);
	case VALUE_CODES:
		return codes_parse(text, field, error);
	case VALUE_NAMES:
		return parse_names(draft, text, &draft->lists[key_id(key)], error);
	case VALUE_ENV:
		return parse_env(draft, text, error);
	case VALUE_ENV_FILE:
		return parse_env_file(draft, text, error);
	case VALUE_LIMIT:
		return limit_parse(draft, text, error);
	case VALUE_ADDRESS:
		return parse_listen(draft, text, error);
	default:
		return integer_parse(draft, key, text, field, error);
	}
}
