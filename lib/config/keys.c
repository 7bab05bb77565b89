#include "config/keys.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "config/config.h"

#define FIELD(type, field) .offset = offsetof(type, field), .size = sizeof(((type *)nullptr)->field)
#define SUPERVISOR(value, field, key_flags)                                                        \
	.section = SECTION_SUPERVISOR, .flags = (key_flags), .kind = VALUE_##value,                \
	FIELD(struct config, field)
#define SERVICE(value, field, key_flags)                                                           \
	.section = SECTION_SERVICE, .flags = (key_flags), .kind = VALUE_##value,                   \
	FIELD(struct service_config, field)
#define SHARED(value, field, key_flags)                                                            \
	.section = SECTION_SERVICE, .flags = (key_flags) | KEY_SHARED, .kind = VALUE_##value,      \
	FIELD(struct service_shared, field)

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers.
const struct key config_keys[KEY_COUNT] = {
#define KEY(id, ...) [KEY_##id] = {__VA_ARGS__},
#include "config/key_table.h"
#undef KEY
};
// NOLINTEND(bugprone-sizeof-expression)

const struct key *key_find(const char *name, size_t length) {
	char folded[24] = "";
	if (length >= sizeof(folded)) {
		return nullptr;
	}
	for (size_t i = 0; i < length; i++) {
		folded[i] = (char)(name[i] == '-' ? '_' : tolower((unsigned char)name[i]));
	}
	for (size_t i = KEY_COUNT; i-- > 0;) {
		if (config_keys[i].name[0] == folded[0] &&
		    strcmp(config_keys[i].name, folded) == 0) {
			return &config_keys[i];
		}
	}
	return nullptr;
}

const struct key *key_for_supervisor(const struct key *key) {
	for (const struct key *own = config_keys; own->section == SECTION_SUPERVISOR; own++) {
		if (strcmp(own->name, key->name) == 0) {
			return own;
		}
	}
	return key;
}

struct short_text key_option(const char *name) {
	struct short_text option = {"--"};
	for (size_t i = 0; name[i] != '\0'; i++) {
		option.text[2 + i] = (char)(name[i] == '_' ? '-' : name[i]);
	}
	return option;
}

const char *key_suggest(const char *typed) {
	/* What people bring from other supervisors, where the spelling is no help. */
	static const struct {
		char word[18];
		enum key_id id;
	} habits[] = {
		{"cmd", KEY_COMMAND},
		{"exec", KEY_COMMAND},
		{"execstart", KEY_COMMAND},
		{"cwd", KEY_DIRECTORY},
		{"workdir", KEY_DIRECTORY},
		{"working_dir", KEY_DIRECTORY},
		{"depends_on", KEY_NEEDS},
		{"requires", KEY_NEEDS},
		{"numprocs", KEY_INSTANCES},
		{"replicas", KEY_INSTANCES},
		{"autorestart", KEY_RESTART},
		{"port", KEY_LISTEN},
		{"stopwaitsecs", KEY_GRACE},
		{"stop_timeout", KEY_GRACE},
		{"exitcodes", KEY_SUCCESS_CODES},
		{"stdout_logfile", KEY_LOG},
		{"stderr_logfile", KEY_LOG_STDERR},
		{"stopasgroup", KEY_STOP_GROUP},
		{"cron", KEY_SCHEDULE},
		{"tz", KEY_TIMEZONE},
		{"mem_limit", KEY_MEMORY_MAX},
		{"cpus", KEY_CPU_MAX},
		{"cap_add", KEY_CAPABILITIES},
	};
	for (size_t i = 0; i < COUNT_OF(habits); i++) {
		if (strcasecmp(typed, habits[i].word) == 0) {
			return config_keys[habits[i].id].name;
		}
	}
	struct suggestion suggestion = {.typed = typed};
	for (size_t i = 0; i < KEY_COUNT; i++) {
		suggestion_offer(&suggestion, config_keys[i].name);
	}
	return suggestion.best;
}
