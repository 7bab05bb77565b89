/* Fingerprints as lastcall 0.1.0 made them, to recognise its services. This must not change. */
#include <string.h>

#include "base/hash.h"
#include "config/draft_parse.h"
#include "config/value.h"

/* Version 1 took in these numbers. Reordering one of the enums needs a map here. */
static_assert(TYPE_ONESHOT == 1 && TYPE_FORKING == 2 && HANDOFF_HTTP == 1 && HANDOFF_TCP == 2);
static_assert(CHECK_STARTED == 1 && CHECK_ACCEPT == 2 && CHECK_NOTIFY == 3 && CHECK_FD == 4 &&
              CHECK_DELAY == 5 && CHECK_TCP == 6 && CHECK_HTTP == 7 && CHECK_EXEC == 8);
static_assert(LOG_KIND_FILE == 1 && LOG_KIND_INHERIT == 2 && LOG_KIND_NONE == 3 &&
              LOG_KIND_WITH_STDOUT == 4);
static_assert(LOG_FORMAT_TIMESTAMP == 1 && LOG_FORMAT_PLAIN == 2 && LOG_FORMAT_JSON == 3);

static const enum key_id keys[] = {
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
	KEY_READY,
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
};

static bool is_counted(const struct service_config *service, const struct service_config *blank,
                       const struct key *key) {
	const struct log_target *log = service_field(service, key);
	switch (key_id(key)) {
	case KEY_LIMIT:
	case KEY_LISTEN:
		return true;
	case KEY_HANDOFF:
		return service_has(service, KEY_HANDOFF) && service->handoff != HANDOFF_SOCKET;
	case KEY_LOG:
	case KEY_LOG_STDERR:
		return log->format != LOG_FORMAT_PREFIX || value_differs(service, blank, key);
	default:
		return value_differs(service, blank, key);
	}
}

static uint64_t digest(const struct service_config *service, const struct key *key) {
	const void *field = service_field(service, key);
	const struct check *check = field;
	const struct log_target *log = field;
	uint64_t hash = HASH_START;
	switch (key->kind) {
	case VALUE_CHOICE:
		return (uint64_t)value_load(key, field);
	case VALUE_CHECK:
		hash = hash_add_number(hash, check->kind);
		hash = hash_add_number(hash, (uint64_t)(check->fd + check->delay_us));
		return digest_add_command(hash, check->target);
	case VALUE_LOG:
		return hash_add_text(hash_add_number(hash, log->kind), log->path);
	case VALUE_LIMIT:
		for (size_t i = 0; i < service->limit_count; i++) {
			hash = hash_add_number(hash, (uint64_t)service->limits[i].resource);
			hash = hash_add(hash, &service->limits[i].value, sizeof(struct rlimit));
		}
		return hash;
	default:
		return value_digest(service, key);
	}
}

uint64_t service_fingerprint_v1(const struct service_config *service) {
	[[gnu::cleanup(draft_finish)]] struct draft draft;
	draft_init(&draft);
	uint64_t hash = hash_add_texts(hash_text(service->name), service->argv);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const struct key *key = &config_keys[keys[i]];
		if (is_counted(service, &draft.blank, key)) {
			hash = hash_add_number(hash_add_text(hash, key->name),
			                       digest(service, key));
		}
	}
	hash = hash_add_number(hash, service->log_stderr.format);
	for (const char *variable = nullptr;
	     (variable = service_next_file_variable(service, variable)) != nullptr;) {
		/* It overlooked what follows a dollar sign, whose digest is after the colon. */
		hash = hash_add(hash_add(hash, variable, strcspn(variable, ":")), "", 1);
	}
	/* Settings that use a later key are not those of any version 1 service. */
	for_each_service_key (key) {
		if (!(key->flags & KEY_LIVE) &&
		    memchr(keys, key_id(key), sizeof(keys)) == nullptr &&
		    value_differs(service, &draft.blank, key)) {
			hash = hash_add_text(hash, key->name);
		}
	}
	return hash != 0 ? hash : 1;
}
