/* Every key, once. The table drives parsing, defaults, options, saving, differences and help. */
#ifndef CONFIG_KEYS_H
#define CONFIG_KEYS_H

#include "base/units.h"
#include "config/service.h"

enum key_section : uint8_t {
	SECTION_SUPERVISOR,
	SECTION_SERVICE, /* [service NAME] and [defaults] */
};

enum key_flags : uint16_t {
	KEY_BOOLEAN = 1 << 0,    /* as an option, it needs no value */
	KEY_REPEATABLE = 1 << 1, /* each line adds to the earlier ones */
	KEY_NO_OPTION = 1 << 2,  /* the wrapper does not take it */
	KEY_LIVE = 1 << 3,       /* a change applies without replacing the process */
	KEY_SECRET = 1 << 4,     /* saved apart, and never on disk */
	KEY_PRESET = 1 << 5,     /* `default_text` is a value, to be parsed like any other */
	KEY_RESETS = 1 << 6,     /* `default_text` is a word that may be written, meaning `unset` */
	KEY_SHARED = 1 << 7,     /* its field is in struct service_shared */
};

enum value_kind : uint8_t {
	/* One integer. */
	VALUE_BOOL,
	VALUE_NUMBER,
	VALUE_OCTAL,
	VALUE_PERCENT,
	VALUE_DURATION,
	VALUE_TIMEOUT, /* a duration, or `none` for USEC_NEVER */
	VALUE_SIZE,
	VALUE_SIGNAL,
	VALUE_SIGNALS,
	VALUE_CAPABILITIES,
	VALUE_CHOICE, /* one of the words in `hint`, which follow the enum's order */
	/* One string, or nullptr. */
	VALUE_TEXT,
	VALUE_PATH,
	VALUE_ACCOUNT,
	VALUE_NETWORKS,
	VALUE_SCHEDULE,
	VALUE_COMMAND,
	/* A list of strings. */
	VALUE_NAMES,
	VALUE_ENV,
	VALUE_ENV_FILE,
	VALUE_HEADER,
	/* A type of its own. */
	VALUE_CHECK,
	VALUE_LOG,
	VALUE_CODES,
	VALUE_LIMIT,
	VALUE_ADDRESS,
};

struct key {
	const char *name;         /* with '_'; an option may be written with '-' */
	const char *hint;         /* the form of the value: "TIME", "socket|http|tcp" */
	const char *default_text; /* for people: "10s", "yes with listen, else no" */
	const char *help;         /* one line */
	enum key_section section;
	enum value_kind kind;
	uint16_t flags;
	uint16_t offset, size; /* of the field in its structure */
	int32_t min, max;      /* `max` bounds numbers only */
	int32_t unset;         /* an integer field's value when the key has none */
};

/* Indexed by enum key_id, in the manual's order. */
extern const struct key config_keys[KEY_COUNT];

/* Ignores letter case, and takes '-' for '_'. nullptr if there is no such key. Of two keys
 * with one name, it finds the service's. */
const struct key *key_find(const char *name, size_t length);
/* The key of the same name that belongs in [supervisor], or else `key` itself. */
const struct key *key_for_supervisor(const struct key *key);
/* The name that a mistyped one most likely meant, or nullptr. */
const char *key_suggest(const char *typed);

/* As the wrapper takes it: "--drain-delay". */
struct short_text key_option(const char *name);

static inline enum key_id key_id(const struct key *key) {
	return (enum key_id)(key - config_keys);
}

static inline bool key_is_text(const struct key *key) {
	return key->kind >= VALUE_TEXT && key->kind <= VALUE_COMMAND;
}

static inline bool key_is_list(const struct key *key) {
	return key->kind >= VALUE_NAMES && key->kind <= VALUE_HEADER;
}

static inline const void *service_field(const struct service_config *service,
                                        const struct key *key) {
	const void *block = key->flags & KEY_SHARED ? (const void *)service->shared : service;
	return (const char *)block + key->offset;
}

/* The keys of [service NAME] follow those of [supervisor]. */
// NOLINTBEGIN(bugprone-macro-parentheses): `key` is declared.
#define for_each_service_key(key)                                                                  \
	for (const struct key *key = &config_keys[KEY_COMMAND]; key < config_keys + KEY_COUNT;     \
	     key++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
