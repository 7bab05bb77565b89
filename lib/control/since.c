#include "control/since.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/units.h"

constexpr int64_t MS_PER_SEC = 1000;

struct moment {
	struct tm fields;
	int ms;
	bool zoned;
};

static int64_t moment_ms(struct moment moment) {
	long offset = moment.fields.tm_gmtoff;
	moment.fields.tm_isdst = -1;
	int64_t seconds = moment.zoned ? timegm(&moment.fields) - offset : mktime(&moment.fields);
	return seconds * MS_PER_SEC + moment.ms;
}

/* Reads "14:30[:15[.250]][ZONE]" to the end of the text. */
static bool read_clock(const char *text, struct moment *moment) {
	const char *at = strptime(text, "%H:%M", &moment->fields);
	if (at != nullptr && *at == ':') {
		at = strptime(at, ":%S", &moment->fields);
	}
	if (at == nullptr) {
		return false;
	}
	if (*at == '.') {
		for (int worth = 100; isdigit((unsigned char)*++at); worth /= 10) {
			moment->ms += worth * (*at - '0');
		}
	}
	at += strspn(at, " ");
	moment->zoned = *at != '\0';
	if (!moment->zoned || strcasecmp(at, "UTC") == 0 || strcasecmp(at, "Z") == 0) {
		moment->fields.tm_gmtoff = 0;
		return true;
	}
	at = strptime(at, "%z", &moment->fields);
	return at != nullptr && *at == '\0';
}

static bool read_date(const char *text, int64_t *since_ms) {
	struct moment moment = {0};
	const char *at = strptime(text, "%Y-%m-%d", &moment.fields);
	struct tm normal = moment.fields;
	timegm(&normal);
	/* The year has four digits, since 01-02-03 could be meant in any order. */
	if (at == nullptr || strspn(text, "0123456789") != 4 ||
	    normal.tm_mday != moment.fields.tm_mday ||
	    (*at != '\0' && (strchr("Tt ", *at) == nullptr || !read_clock(at + 1, &moment)))) {
		return false;
	}
	*since_ms = moment_ms(moment);
	return true;
}

static bool read_recent(const char *text, int64_t now_ms, int64_t *since_ms) {
	bool yesterday = strcasecmp(text, "yesterday") == 0;
	struct moment moment = {0};
	if (!yesterday && strcasecmp(text, "today") != 0 && !read_clock(text, &moment)) {
		return false;
	}
	struct tm today;
	time_t now = (time_t)(now_ms / MS_PER_SEC) + (moment.zoned ? moment.fields.tm_gmtoff : 0);
	(moment.zoned ? gmtime_r : localtime_r)(&now, &today);
	moment.fields.tm_year = today.tm_year;
	moment.fields.tm_mon = today.tm_mon;
	moment.fields.tm_mday = today.tm_mday;
	moment.fields.tm_mday -= yesterday || moment_ms(moment) > now_ms;
	*since_ms = moment_ms(moment);
	return true;
}

static bool read_age(const char *text, int64_t now_ms, int64_t *since_ms) {
	char amount[64];
	size_t length = strlen(text);
	if (length > 4 && strcasecmp(text + length - 4, " ago") == 0) {
		length -= 4;
	}
	usec_t age_us;
	struct error ignored;
	if (length >= sizeof(amount)) {
		return false;
	}
	*(char *)mempcpy(amount, text, length) = '\0';
	if (parse_duration(amount + (amount[0] == '-'), &age_us, &ignored) < 0) {
		return false;
	}
	*since_ms = now_ms - age_us / USEC_PER_MS;
	return true;
}

int since_parse(const char *text, int64_t now_ms, int64_t *since_ms, struct error *error) {
	/* Ten years on from now is as good as any later time, and is written in four digits. */
	int64_t latest_ms = now_ms + DURATION_MAX / USEC_PER_MS;
	if (read_age(text, now_ms, since_ms) || read_date(text, since_ms) ||
	    read_recent(text, now_ms, since_ms)) {
		*since_ms = *since_ms < 0 ? 0 : *since_ms > latest_ms ? latest_ms : *since_ms;
		return 0;
	}
	return error_set(error, EINVAL,
	                 "\"%.80s\" is not a time; write it like 2h, 14:30, yesterday, 2027-01-31 "
	                 "or 2027-01-31T14:30:00Z",
	                 text);
}
