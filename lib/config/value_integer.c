/* The values that are kept as one integer, from text to their field. */
#include "config/value.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "config/textfile.h"

void value_store(const struct key *key, void *field, int64_t number) {
	if (key->size == sizeof(int8_t)) {
		*(int8_t *)field = (int8_t)number;
	} else if (key->size == sizeof(int16_t)) {
		*(int16_t *)field = (int16_t)number;
	} else if (key->size == sizeof(int32_t)) {
		*(int32_t *)field = (int32_t)number;
	} else {
		*(int64_t *)field = number;
	}
}

int64_t value_load(const struct key *key, const void *field) {
	return key->size == sizeof(int8_t)    ? *(const int8_t *)field
	       : key->size == sizeof(int16_t) ? *(const int16_t *)field
	       : key->size == sizeof(int32_t) ? *(const int32_t *)field
	                                      : *(const int64_t *)field;
}

static int parse_choice(const struct key *key, const char *text, int64_t *number,
                        struct error *error) {
	/* supervisord's words, so that its autorestart=%(ENV_X)s can stay a variable. */
	bool yes = false;
	if (key_id(key) == KEY_RESTART &&
	    (parse_bool(text, &yes, error) == 0 || strcasecmp(text, "unexpected") == 0)) {
		*number = yes                                    ? RESTART_ALWAYS
		          : tolower((unsigned char)*text) == 'u' ? RESTART_ON_FAILURE
		                                                 : RESTART_NEVER;
		return 0;
	}
	char words[64], *rest = words;
	memcpy(words, key->hint, strlen(key->hint) + 1);
	struct suggestion suggestion = {.typed = text};
	for (*number = 0; rest != nullptr; ++*number) {
		const char *word = strsep(&rest, "|");
		suggestion_offer(&suggestion, word);
		/* No distance at all: only letter case or '_' for '-' differs. */
		if (suggestion.best == word && suggestion.distance == 0) {
			return 0;
		}
	}
	if (suggestion.best != nullptr) {
		return error_set(error, EINVAL, "\"%.80s\" is not one of %s; did you mean \"%s\"?",
		                 text, key->hint, suggestion.best);
	}
	return error_set(error, EINVAL, "\"%.80s\" is not one of %s", text, key->hint);
}

static int parse_octal(const struct key *key, const char *text, int64_t *number,
                       struct error *error) {
	const char *digits = strncasecmp(text, "0o", 2) == 0 ? text + 2 : text;
	char *end;
	*number = strtoll(digits, &end, 8);
	if (!isdigit((unsigned char)*digits) || *end != '\0' || *number < key->min ||
	    *number > 0777) {
		return error_set(error, EINVAL, "\"%.80s\" is not an octal %s from %03o to 777",
		                 text, key->min > 0 ? "mode" : "mask", (unsigned)key->min);
	}
	return 0;
}

/* The sign is required, because a bare 2 could mean two cores. */
static int parse_percent(const struct key *key, const char *text, int64_t *number,
                         struct error *error) {
	char *end;
	*number = strtoll(text, &end, 10);
	if (!isdigit((unsigned char)*text) || strcmp(end + blanks_length(end), "%") != 0 ||
	    *number < key->min || *number > key->max) {
		return error_set(error, EINVAL,
		                 "\"%.80s\" is not a whole percentage; write 50%% for half a core, "
		                 "or 200%% for two",
		                 text);
	}
	return 0;
}

static int parse_bytes(const struct key *key, const char *text, uint64_t *size,
                       struct error *error) {
	int status = parse_size(text, size, error);
	if (status == 0 && *size < (uint64_t)key->min) {
		return error_set(error, EINVAL,
		                 "it must be at least %dMB; write a unit, as in 512MB, or none",
		                 key->min >> 20);
	}
	return status;
}

static int parse_time(const struct draft *draft, const struct key *key, const char *text,
                      usec_t *time_us, struct error *error) {
	bool may_be_none = key->kind == VALUE_TIMEOUT ||
	                   (key_id(key) == KEY_GRACE && draft->grace_may_be_none);
	if (may_be_none && strcasecmp(text, "none") == 0) {
		*time_us = USEC_NEVER;
		return 0;
	}
	int status = parse_duration(text, time_us, error);
	if (status == 0 && *time_us < key->min) {
		return error_set(error, EINVAL, "it must be at least %s%s",
		                 format_duration(key->min).text,
		                 may_be_none ? "; write none for no limit" : "");
	}
	return status;
}

int integer_parse(const struct draft *draft, const struct key *key, const char *text, void *field,
                  struct error *error) {
	int64_t number = 0;
	int status;
	switch (key->kind) {
	case VALUE_BOOL:
		return parse_bool(text, field, error);
	case VALUE_SIZE:
		return parse_bytes(key, text, field, error);
	case VALUE_SIGNALS:
	case VALUE_CAPABILITIES:
		return mask_parse(key, text, field, error);
	case VALUE_SIGNAL: {
		int signal = 0;
		status = parse_signal(text, &signal, error);
		number = signal;
		break;
	}
	case VALUE_OCTAL:
		status = parse_octal(key, text, &number, error);
		break;
	case VALUE_PERCENT:
		status = parse_percent(key, text, &number, error);
		break;
	case VALUE_CHOICE:
		status = parse_choice(key, text, &number, error);
		break;
	case VALUE_DURATION:
	case VALUE_TIMEOUT:
		status = parse_time(draft, key, text, &number, error);
		break;
	default:
		status = parse_number(text, key->min, key->max, &number, error);
	}
	if (status == 0) {
		value_store(key, field, number);
	}
	return status;
}
