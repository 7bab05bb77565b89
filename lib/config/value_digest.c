/*
 * Digests of values, and the fingerprint that tells whether a process must be replaced. Saved state
 * holds fingerprints, so they take in names, never the number of an enum or the position of a key.
 */
#include "config/value.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "config/envfile.h"

uint64_t digest_add_command(uint64_t hash, const char *command) {
	if (command == nullptr) {
		return hash;
	}
	char quote = '\0';
	while (*command != '\0') {
		size_t length = 1;
		if (quote == '\0' && isblank((unsigned char)*command)) {
			hash = hash_add(hash, " ", 1);
			command += strspn(command, " \t");
			continue;
		}
		if (*command == '\\' && quote != '\'' && command[1] != '\0') {
			length = 2;
		} else if (*command == quote) {
			quote = '\0';
		} else if (quote == '\0' && (*command == '"' || *command == '\'')) {
			quote = *command;
		}
		hash = hash_add(hash, command, length);
		command += length;
	}
	return hash;
}

/* The `env` lines so far that set one variable. */
struct earlier_lines {
	uint64_t name_hash, sum;
	size_t counted_for; /* the number of the last line whose digest took them in */
};

static struct earlier_lines *find_earlier(struct earlier_lines *table, size_t size,
                                          uint64_t name_hash) {
	size_t at = (size_t)(name_hash % size);
	while (table[at].name_hash != 0 && table[at].name_hash != name_hash) {
		at = (at + 1) % size;
	}
	return &table[at];
}

static uint64_t count_once(struct earlier_lines *earlier, size_t number) {
	uint64_t sum = earlier->counted_for != number ? earlier->sum : 0;
	earlier->counted_for = number;
	return sum;
}

/* A sum, so that the order of two lines counts only where one sets or may use the other's variable.
 */
static uint64_t digest_env(const char *const *lines) {
	struct earlier_lines table[2 * SERVICE_ENV_MAX + 1];
	size_t size = 2 * texts_count(lines) + 1;
	memset(table, 0, size * sizeof(*table));
	uint64_t sum = 0;
	for (size_t number = 1; *lines != nullptr; lines++, number++) {
		uint64_t name_hash = hash_add(HASH_START, *lines, strcspn(*lines, "="));
		struct earlier_lines *own = find_earlier(table, size, name_hash);
		uint64_t bases = count_once(own, number);
		for (const char *at = *lines; (at = strchr(at, '$')) != nullptr;) {
			at += 1 + (at[1] == '{');
			/* Any name that the text starts with. */
			uint64_t prefix_hash = HASH_START;
			for (const char *end = at + envfile_name_length(at); at < end; at++) {
				prefix_hash = hash_add(prefix_hash, at, 1);
				bases += count_once(find_earlier(table, size, prefix_hash), number);
			}
		}
		sum += hash_add_number(hash_text(*lines), bases);
		own->name_hash = name_hash;
		own->sum += hash_text(*lines);
	}
	return sum;
}

static uint64_t digest_check(const struct check *check) {
	uint64_t hash = hash_text(check_kind_name(check->kind));
	hash = hash_add_number(hash, (uint64_t)(check->fd + check->delay_us));
	return digest_add_command(hash, check->target);
}

static uint64_t digest_listen(const struct service_config *service) {
	uint64_t hash = HASH_START;
	for (size_t i = 0; i < service->listen_count; i++) {
		hash = hash_add_text(hash, address_format(&service->listen[i]).text);
	}
	return hash;
}

static uint64_t digest_limits(const struct service_config *service) {
	uint64_t hash = HASH_START;
	for (size_t i = 0; i < service->limit_count; i++) {
		const struct limit *limit = &service->limits[i];
		hash = hash_add_text(hash, limit_name(limit->resource));
		hash = hash_add_number(hash_add_number(hash, limit->value.rlim_cur),
		                       limit->value.rlim_max);
	}
	return hash;
}

static uint64_t digest_log(const struct log_target *log) {
	static const char kinds[][8] = {
		[LOG_KIND_CONSOLE] = "console",    [LOG_KIND_FILE] = "file",
		[LOG_KIND_INHERIT] = "inherit",    [LOG_KIND_NONE] = "none",
		[LOG_KIND_WITH_STDOUT] = "stdout",
	};
	return hash_add_text(hash_text(kinds[log->kind]), log->path);
}

static uint64_t digest_choice(const struct key *key, int64_t number) {
	const char *word = choice_word(key, number);
	return hash_add(HASH_START, word, strcspn(word, "|"));
}

uint64_t value_digest(const struct service_config *service, const struct key *key) {
	const void *field = service_field(service, key);
	switch (key->kind) {
	case VALUE_TEXT:
	case VALUE_PATH:
	case VALUE_ACCOUNT:
		return hash_add_text(HASH_START, *(const char *const *)field);
	case VALUE_NETWORKS:
	case VALUE_SCHEDULE:
	case VALUE_COMMAND:
		return digest_add_command(HASH_START, *(const char *const *)field);
	case VALUE_CHECK:
		return digest_check(field);
	case VALUE_LOG:
		return digest_log(field);
	case VALUE_CHOICE:
		return digest_choice(key, value_load(key, field));
	case VALUE_CODES:
		return hash_add(HASH_START, field, key->size);
	case VALUE_NAMES:
	case VALUE_ENV_FILE:
	case VALUE_HEADER:
		return hash_add_texts(HASH_START, *(const char *const *const *)field);
	case VALUE_ENV:
		return digest_env(service->shared->env);
	case VALUE_LIMIT:
		return digest_limits(service);
	case VALUE_ADDRESS:
		return digest_listen(service);
	default:
		return (uint64_t)value_load(key, field);
	}
}

bool value_differs(const struct service_config *a, const struct service_config *b,
                   const struct key *key) {
	return memcmp(service_field(a, key), service_field(b, key), key->size) != 0 &&
	       value_digest(a, key) != value_digest(b, key);
}

uint64_t service_fingerprint(const struct service_config *service,
                             const struct service_config *blank) {
	/* A sum, to which a key at its default adds nothing, so that a new key replaces no one. */
	uint64_t sum = 0;
	for_each_service_key (key) {
		if (!(key->flags & KEY_LIVE) && value_differs(service, blank, key)) {
			sum += hash_add_number(hash_text(key->name), value_digest(service, key));
		}
	}
	sum += digest_choice(&config_keys[KEY_LOG_FORMAT], service->log_stderr.format);
	uint64_t hash =
		hash_add_texts(hash_add_number(hash_text(service->name), sum), service->argv);
	if (service->file_variables != nullptr) {
		hash = hash_add(hash, service->file_variables->digests,
		                service->file_variables->size);
	}
	return hash != 0 ? hash : 1;
}
