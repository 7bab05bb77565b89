/* Digests of values, and the fingerprint that tells whether a process must be replaced. */
#include "config/value.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"

static uint64_t add_number(uint64_t hash, uint64_t number) {
	return hash_add(hash, &number, sizeof(number));
}

static uint64_t add_text(uint64_t hash, const char *text) {
	return text != nullptr ? hash_add(hash, text, strlen(text) + 1) : hash;
}

/* Blanks between words count as one, so that laying a command out anew changes nothing. */
static uint64_t add_command(uint64_t hash, const char *command) {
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

/* Whether `line` sets the same variable as `earlier`, or may use it. */
static bool builds_on(const char *line, const char *earlier) {
	size_t length = strcspn(earlier, "=");
	for (const char *at = line; (at = strchr(at, '$')) != nullptr; at++) {
		if (strncmp(at + 1 + (at[1] == '{'), earlier, length) == 0) {
			return true;
		}
	}
	return strncmp(line, earlier, length + 1) == 0;
}

/* A sum, so that the order of two lines counts only where one builds on the other. */
static uint64_t digest_env(const char *const *lines) {
	uint64_t sum = 0;
	for (size_t i = 0; lines[i] != nullptr; i++) {
		uint64_t hash = hash_text(lines[i]), bases = 0;
		bool has_variables = strchr(lines[i], '$') != nullptr;
		for (size_t j = 0; j < i; j++) {
			if ((has_variables || lines[i][0] == lines[j][0]) &&
			    builds_on(lines[i], lines[j])) {
				bases += hash_text(lines[j]);
			}
		}
		sum += add_number(hash, bases);
	}
	return sum;
}

static uint64_t digest_check(const struct check *check) {
	uint64_t hash = add_number(HASH_START, check->kind);
	hash = add_number(hash, (uint64_t)(check->fd + check->delay_us));
	return add_command(hash, check->target);
}

static uint64_t digest_listen(const struct service_config *service) {
	uint64_t hash = HASH_START;
	for (size_t i = 0; i < service->listen_count; i++) {
		hash = add_text(hash, address_format(&service->listen[i]).text);
	}
	return hash;
}

static uint64_t digest_limits(const struct service_config *service) {
	uint64_t hash = HASH_START;
	for (size_t i = 0; i < service->limit_count; i++) {
		hash = add_number(hash, (uint64_t)service->limits[i].resource);
		hash = hash_add(hash, &service->limits[i].value, sizeof(struct rlimit));
	}
	return hash;
}

static uint64_t add_list(uint64_t hash, const char *const *items) {
	for (; items != nullptr && *items != nullptr; items++) {
		hash = add_text(hash, *items);
	}
	return hash;
}

uint64_t value_digest(const struct service_config *service, const struct key *key) {
	const void *field = (const char *)service + key->offset;
	const struct log_target *log = field;
	switch (key->kind) {
	case VALUE_TEXT:
	case VALUE_PATH:
		return add_text(HASH_START, *(const char *const *)field);
	case VALUE_COMMAND:
		return add_command(HASH_START, *(const char *const *)field);
	case VALUE_CHECK:
		return digest_check(field);
	case VALUE_LOG:
		return add_text(add_number(HASH_START, log->kind), log->path);
	case VALUE_CODES:
		return hash_add(HASH_START, field, key->size);
	case VALUE_NAMES:
	case VALUE_ENV_FILE:
		return add_list(HASH_START, *(const char *const *const *)field);
	case VALUE_ENV:
		return digest_env(service->env);
	case VALUE_LIMIT:
		return digest_limits(service);
	case VALUE_ADDRESS:
		return digest_listen(service);
	default:
		return (uint64_t)value_load(key, field);
	}
}

uint64_t service_fingerprint(const struct service_config *service,
                             const struct service_config *blank) {
	uint64_t hash = add_list(hash_text(service->name), service->argv);
	for (const struct key *key = &config_keys[KEY_COMMAND]; key < config_keys + KEY_COUNT;
	     key++) {
		/* Keys at their defaults add nothing, so a version that has more replaces no one.
		 */
		if (!(key->flags & KEY_LIVE) &&
		    memcmp((const char *)service + key->offset, (const char *)blank + key->offset,
		           key->size) != 0) {
			hash = add_number(add_text(hash, key->name), value_digest(service, key));
		}
	}
	hash = add_list(add_number(hash, service->log_stderr.format),
	                (const char *const *)service->file_variables.items);
	return hash != 0 ? hash : 1;
}
