#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr usec_t USEC_PER_MINUTE = 60 * USEC_PER_SEC;
constexpr usec_t USEC_PER_HOUR = 60 * USEC_PER_MINUTE;
constexpr usec_t USEC_PER_DAY = 24 * USEC_PER_HOUR;
/* Six decimals reach a microsecond, and cannot overflow when multiplied by any unit. */
constexpr int64_t FRACTION_SCALE = 1000000;
constexpr int64_t BYTES_MAX = INT64_C(1) << 60;

/* A table starts with the meaning of a bare number, goes on from large to small, ends in nullptr.
 */
struct unit {
	int64_t worth;
	const char *names[6];
};

static const struct unit time_units[] = {
	{USEC_PER_SEC, {""}},
	{USEC_PER_DAY, {"d", "day", "days"}},
	{USEC_PER_HOUR, {"h", "hr", "hour", "hours"}},
	{USEC_PER_MINUTE, {"m", "min", "mins", "minute", "minutes"}},
	{USEC_PER_SEC, {"s", "sec", "secs", "second", "seconds"}},
	{USEC_PER_MS, {"ms", "msec"}},
	{1, {"us", "usec"}},
	{0, {nullptr}},
};

static const struct unit size_units[] = {
	{1, {"", "b", "bytes"}},
	{INT64_C(1) << 40, {"t", "tb", "tib"}},
	{INT64_C(1) << 30, {"g", "gb", "gib"}},
	{INT64_C(1) << 20, {"m", "mb", "mib"}},
	{INT64_C(1) << 10, {"k", "kb", "kib"}},
	{0, {nullptr}},
};

static const struct unit *find_unit(const struct unit *unit, const char *name, size_t length) {
	for (; unit->worth != 0; unit++) {
		for (const char *const *known = unit->names; *known != nullptr; known++) {
			if (strncasecmp(*known, name, length) == 0 && (*known)[length] == '\0') {
				return unit;
			}
		}
	}
	return nullptr;
}

/* Reads a number and its unit. Returns the unit, or nullptr. An amount too large reads INT64_MAX.
 */
static const struct unit *read_amount(const char **text, const struct unit *units,
                                      int64_t *amount) {
	const char *at = *text;
	if (!isdigit((unsigned char)at[at[0] == '.'])) {
		return nullptr;
	}
	int64_t whole = 0, fraction = 0;
	for (; isdigit((unsigned char)*at); at++) {
		whole = whole < INT64_MAX / 10 ? whole * 10 + (*at - '0') : INT64_MAX;
	}
	if (*at == '.') {
		at++;
		for (int64_t place = FRACTION_SCALE / 10; isdigit((unsigned char)*at);
		     place /= 10) {
			fraction += place * (*at++ - '0');
		}
	}
	at += strspn(at, " \t");
	size_t length = 0;
	while (isalpha((unsigned char)at[length])) {
		length++;
	}
	const struct unit *unit = find_unit(units, at, length);
	if (unit != nullptr) {
		*amount = whole < INT64_MAX / unit->worth - 1
		                  ? whole * unit->worth + fraction * unit->worth / FRACTION_SCALE
		                  : INT64_MAX;
		*text = at + length + strspn(at + length, " \t");
	}
	return unit;
}

static int refuse(const char *text, const char *wanted, struct error *error) {
	const char *comma = strchr(text, ',');
	if (comma != nullptr && comma > text && isdigit((unsigned char)comma[-1]) &&
	    isdigit((unsigned char)comma[1])) {
		return error_set(error, EINVAL,
		                 "the comma in \"%.80s\" is ambiguous; write decimals with a point "
		                 "(1.5) and thousands with no separator (1500)",
		                 text);
	}
	return error_set(error, EINVAL, "\"%.80s\" is not %s", text, wanted);
}

int parse_duration(const char *text, usec_t *duration, struct error *error) {
	const char *at = text;
	usec_t total = 0;
	do {
		bool first = at == text;
		usec_t part;
		const struct unit *unit = read_amount(&at, time_units, &part);
		/* In "1m30", the 30 could be meant as anything. */
		if (unit == nullptr || (unit == time_units && (!first || *at != '\0'))) {
			return refuse(text, "a duration; write it like 500ms, 10s, 1m30s or 1.5",
			              error);
		}
		if (part > DURATION_MAX - total) {
			return error_set(error, EINVAL, "\"%.80s\" is too long; the limit is 3650d",
			                 text);
		}
		total += part;
	} while (*at != '\0');
	*duration = total;
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error) {
	const char *at = text;
	int64_t amount;
	const struct unit *unit = read_amount(&at, size_units, &amount);
	if (unit == nullptr || *at != '\0' ||
	    (unit == size_units && strchr(text, '.') != nullptr)) {
		return refuse(text, "a size; write it like 64K, 10MB or a whole number of bytes",
		              error);
	}
	if (amount > BYTES_MAX) {
		return error_set(error, EINVAL, "\"%.80s\" is too large a size", text);
	}
	*bytes = (uint64_t)amount;
	return 0;
}

int parse_bool(const char *text, bool *value, struct error *error) {
	static const char words[][6] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = i % 2 == 1;
			return 0;
		}
	}
	return error_set(error, EINVAL, "\"%.80s\" is not yes or no", text);
}

static bool read_number(const char *text, int64_t min, int64_t max, int64_t *number) {
	if (!isdigit((unsigned char)text[text[0] == '-' || text[0] == '+'])) {
		return false;
	}
	char *end;
	errno = 0;
	long long value = strtoll(text, &end, 10);
	if (errno != 0 || *end != '\0' || value < min || value > max) {
		return false;
	}
	*number = value;
	return true;
}

int parse_number(const char *text, int64_t min, int64_t max, int64_t *number, struct error *error) {
	if (read_number(text, min, max, number)) {
		return 0;
	}
	char wanted[80];
	snprintf(wanted, sizeof(wanted), "a whole number from %" PRId64 " to %" PRId64, min, max);
	return refuse(text, wanted, error);
}

#define NAMED(name) [SIG##name] = #name
static const char signal_names[][7] = {
	NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),   NAMED(TRAP), NAMED(ABRT),
	NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),  NAMED(SEGV), NAMED(USR2),
	NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(CHLD),  NAMED(CONT), NAMED(STOP),
	NAMED(TSTP), NAMED(TTIN),   NAMED(TTOU), NAMED(URG),   NAMED(XCPU), NAMED(XFSZ),
	NAMED(PROF), NAMED(VTALRM), NAMED(IO),   NAMED(WINCH), NAMED(PWR),  NAMED(SYS),
};

/* RTMIN, RTMIN+N, RTMAX-N or RTMAX; else 0. */
static int find_realtime_signal(const char *name) {
	int from = strncasecmp(name, "RTMIN", 5) == 0   ? SIGRTMIN
	           : strncasecmp(name, "RTMAX", 5) == 0 ? SIGRTMAX
	                                                : 0;
	int64_t offset = 0;
	if (from != 0 && name[5] != '\0' &&
	    !read_number(name + 5, SIGRTMIN - from, SIGRTMAX - from, &offset)) {
		return 0;
	}
	return from + (int)offset;
}

static int find_signal(const char *text) {
	int64_t number;
	if (read_number(text, 1, SIGRTMAX, &number)) {
		return (int)number;
	}
	const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
	for (size_t i = 1; i < COUNT_OF(signal_names); i++) {
		if (name[0] != '\0' && strcasecmp(name, signal_names[i]) == 0) {
			return (int)i;
		}
	}
	return find_realtime_signal(name);
}

int parse_signal(const char *text, int *signal, struct error *error) {
	int found = find_signal(text);
	if (found == 0) {
		return refuse(text, "a signal; write it like TERM, SIGTERM or 15", error);
	}
	*signal = found;
	return 0;
}

[[gnu::format(printf, 2, 3)]]
static void append(struct short_text *out, const char *format, ...) {
	size_t used = strlen(out->text);
	va_list args;
	va_start(args, format);
	vsnprintf(out->text + used, sizeof(out->text) - used, format, args);
	va_end(args);
}

struct short_text format_duration(usec_t duration) {
	if (duration <= 0) {
		return (struct short_text){"0s"};
	}
	struct short_text out = {""};
	for (const struct unit *unit = time_units + 1; unit->worth != 0; unit++) {
		if (duration >= unit->worth) {
			append(&out, "%" PRId64 "%s", duration / unit->worth, unit->names[0]);
			duration %= unit->worth;
		}
	}
	return out;
}

struct short_text format_elapsed(usec_t duration) {
	struct short_text out = {""};
	int64_t ms = duration < 0 ? 0 : (duration / 500 + 1) / 2;
	int64_t tenths = (ms + 50) / 100, seconds = (ms + 500) / 1000;
	if (ms < 1000) {
		append(&out, "%" PRId64 "ms", ms);
	} else if (tenths < 600) {
		append(&out, "%" PRId64 ".%" PRId64 "s", tenths / 10, tenths % 10);
	} else if (seconds < 3600) {
		append(&out, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
	} else if (seconds < 86400) {
		append(&out, "%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
	} else {
		append(&out, "%" PRId64 "d%02" PRId64 "h", seconds / 86400, seconds / 3600 % 24);
	}
	return out;
}

struct short_text format_signal(int signal) {
	struct short_text out = {""};
	if (signal > 0 && (size_t)signal < COUNT_OF(signal_names) &&
	    signal_names[signal][0] != '\0') {
		memcpy(out.text, signal_names[signal], sizeof(signal_names[signal]));
	} else {
		append(&out, "%d", signal);
	}
	return out;
}
