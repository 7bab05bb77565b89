/* From a field back to text, for saved state and differences. */
#include "config/value.h"

#include <string.h>

#include "base/units.h"

const char *choice_word(const struct key *key, int64_t number) {
	const char *word = key->hint;
	for (; number > 0; number--) {
		word += strcspn(word, "|") + 1;
	}
	return word;
}

static bool format_integer(const struct key *key, int64_t number, struct buf *out) {
	if (number == key->unset &&
	    (key->unset != 0 || (key->flags & KEY_RESETS) || key->min > 0)) {
		return false;
	}
	switch (key->kind) {
	case VALUE_BOOL:
		buf_add_text(out, number != 0 ? "yes" : "no");
		break;
	case VALUE_OCTAL:
		buf_printf(out, "%03o", (unsigned)number);
		break;
	case VALUE_DURATION:
	case VALUE_TIMEOUT:
		buf_add_text(out, number == USEC_NEVER ? "none" : format_duration(number).text);
		break;
	case VALUE_SIGNAL:
		buf_add_text(out, format_signal((int)number).text);
		break;
	case VALUE_SIGNALS:
	case VALUE_CAPABILITIES:
		mask_format(key, (uint64_t)number, out);
		break;
	case VALUE_PERCENT:
		buf_printf(out, "%d%%", (int)number);
		break;
	case VALUE_CHOICE:
		buf_add(out, choice_word(key, number), strcspn(choice_word(key, number), "|"));
		break;
	default:
		buf_add_number(out, number);
	}
	return true;
}

static const char *name_log(const struct service_config *service, const struct log_target *target) {
	switch (target->kind) {
	case LOG_KIND_CONSOLE:
		return target->format == LOG_FORMAT_PLAIN && !service_has(service, KEY_LOG_FORMAT)
		               ? "/dev/stdout"
		               : "console";
	case LOG_KIND_FILE:
		return target->path;
	case LOG_KIND_INHERIT:
		return "inherit";
	case LOG_KIND_NONE:
		return "none";
	case LOG_KIND_WITH_STDOUT:
		break;
	}
	return nullptr;
}

static bool format_text(const char *text, struct buf *out) {
	if (text != nullptr) {
		buf_add_text(out, text);
	}
	return text != nullptr;
}

bool value_format(const struct service_config *service, const struct key *key, size_t index,
                  struct buf *out) {
	const void *field = service_field(service, key);
	if (index > 0 && !(key->flags & KEY_REPEATABLE)) {
		return false;
	}
	switch (key->kind) {
	case VALUE_TEXT:
	case VALUE_PATH:
	case VALUE_ACCOUNT:
	case VALUE_NETWORKS:
	case VALUE_SCHEDULE:
	case VALUE_COMMAND:
		return format_text(*(const char *const *)field, out);
	case VALUE_CHECK:
		check_format(field, out);
		return true;
	case VALUE_LOG:
		return format_text(name_log(service, field), out);
	case VALUE_CODES:
		codes_format(field, out);
		return true;
	case VALUE_NAMES:
	case VALUE_ENV:
	case VALUE_ENV_FILE:
	case VALUE_HEADER:
		return format_text((*(const char *const *const *)field)[index], out);
	case VALUE_LIMIT:
		if (index < service->limit_count) {
			limit_format(&service->limits[index], out);
		}
		return index < service->limit_count;
	case VALUE_ADDRESS:
		return index < service->listen_count &&
		       format_text(address_format(&service->listen[index]).text, out);
	default:
		return format_integer(key, value_load(key, field), out);
	}
}
