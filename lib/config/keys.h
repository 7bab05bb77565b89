/* Every key, once. The table drives parsing, defaults, options, saving, differences and help. */
#ifndef CONFIG_KEYS_H
#define CONFIG_KEYS_H

#include "base/units.h"
#include "base/util.h"

enum key_section {
	SECTION_SUPERVISOR,
	SECTION_SERVICE, /* [service NAME] and [defaults] */
};

enum key_flags {
	KEY_BOOLEAN = 1 << 0,    /* as an option, it needs no value */
	KEY_REPEATABLE = 1 << 1, /* each line adds to the earlier ones */
	KEY_NO_OPTION = 1 << 2,  /* the wrapper does not take it */
	KEY_LIVE = 1 << 3,       /* a change applies without replacing the process */
	KEY_SECRET = 1 << 4,     /* left out of saved state */
	KEY_PRESET = 1 << 5,     /* `default_text` is a value, to be parsed like any other */
	KEY_RESETS = 1 << 6,     /* `default_text` is a word that may be written, meaning `unset` */
};

enum key_id {
	KEY_SOCKET,
	KEY_SOCKET_GROUP,
	KEY_INCLUDE,
	KEY_SHUTDOWN_TIMEOUT,
	KEY_HTTP,

	KEY_COMMAND,
	KEY_TYPE,
	KEY_PID_FILE,
	KEY_DIRECTORY,
	KEY_USER,
	KEY_GROUP,
	KEY_UMASK,
	KEY_NICE,
	KEY_OOM_SCORE_ADJ,
	KEY_ENV,
	KEY_ENV_FILE,
	KEY_LIMIT,
	KEY_INSTANCES,
	KEY_AUTOSTART,
	KEY_NEEDS,
	KEY_AFTER,
	KEY_ESSENTIAL,
	KEY_RESTART,
	KEY_RESTART_DELAY,
	KEY_RESTART_MAX_DELAY,
	KEY_RESTART_LIMIT,
	KEY_SUCCESS_CODES,
	KEY_READY,
	KEY_READY_TIMEOUT,
	KEY_HEALTH,
	KEY_HEALTH_INTERVAL,
	KEY_HEALTH_TIMEOUT,
	KEY_HEALTH_FAILURES,
	KEY_WATCHDOG,
	KEY_LISTEN,
	KEY_HANDOFF,
	KEY_LISTEN_NONBLOCK,
	KEY_OVERLAP,
	KEY_GRACE,
	KEY_STOP_SIGNAL,
	KEY_DRAIN_SIGNAL,
	KEY_DRAIN_DELAY,
	KEY_DRAIN_TIMEOUT,
	KEY_ON_SHUTDOWN,
	KEY_LOG,
	KEY_LOG_STDERR,
	KEY_LOG_FORMAT,
	KEY_LOG_MAX_SIZE,
	KEY_LOG_KEEP,
	KEY_COUNT,
};

/* The kinds up to VALUE_CHOICE are kept as one integer. */
enum value_kind {
	VALUE_BOOL,
	VALUE_NUMBER,
	VALUE_OCTAL,
	VALUE_DURATION,
	VALUE_TIMEOUT, /* a duration, or `none` for USEC_NEVER */
	VALUE_SIZE,
	VALUE_SIGNAL,
	VALUE_CHOICE, /* one of the words in `hint`, which follow the enum's order */
	VALUE_TEXT,
	VALUE_PATH,
	VALUE_COMMAND,
	VALUE_CHECK,
	VALUE_LOG,
	VALUE_CODES,
	VALUE_NAMES,
	VALUE_ENV,
	VALUE_ENV_FILE,
	VALUE_LIMIT,
	VALUE_ADDRESS,
};

struct key {
	const char *name;         /* with '_'; an option may be written with '-' */
	const char *hint;         /* the form of the value: "TIME", "socket|http|tcp" */
	const char *default_text; /* for people: "10s", "yes with listen, else no" */
	const char *help;         /* one line */
	enum key_section section;
	unsigned flags;

	enum value_kind kind;
	uint16_t offset, size; /* of the field in struct service_config, or in struct config */
	int32_t min, max;      /* `max` bounds numbers only */
	int64_t unset;         /* an integer field's value when the key has none */
};

/* Indexed by enum key_id, in the manual's order. */
extern const struct key config_keys[KEY_COUNT];

/* Ignores letter case, and takes '-' for '_'. nullptr if there is no such key. */
const struct key *key_find(const char *name, size_t length);
/* The name that a mistyped one most likely meant, or nullptr. */
const char *key_suggest(const char *typed);

/* As the wrapper takes it: "--drain-delay". */
struct short_text key_option(const char *name);

static inline enum key_id key_id(const struct key *key) {
	return (enum key_id)(key - config_keys);
}

static inline uint64_t key_bit(enum key_id id) {
	return UINT64_C(1) << id;
}

#endif
