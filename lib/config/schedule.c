/* Reads cron's five fields, its @names, and `every TIME`. */
#include "config/schedule.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "config/textfile.h"

#define FORMS "write it like 30 2 * * mon-fri, @daily or every 5m"

constexpr usec_t EVERY_MIN_US = 10 * USEC_PER_MS;
constexpr int SUNDAY_AS_SEVEN = 7;
constexpr int QUOTED_MAX = 60;

static const char *const month_names[] = {
	"january", "february",  "march",   "april",    "may",      "june",  "july",
	"august",  "september", "october", "november", "december", nullptr,
};
static const char *const weekday_names[] = {
	"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", nullptr,
};

static const struct field {
	const char *name, *values;
	int min, max;
	const char *const *names; /* from `min` on */
} fields[CRON_FIELD_COUNT] = {
	[CRON_MINUTE] = {"minute", "0 to 59", 0, 59, nullptr},
	[CRON_HOUR] = {"hour", "0 to 23", 0, 23, nullptr},
	[CRON_DAY] = {"day of the month", "1 to 31", 1, 31, nullptr},
	[CRON_MONTH] = {"month", "1 to 12, or jan to dec", 1, 12, month_names},
	[CRON_WEEKDAY] = {"day of the week", "0 to 7, or sun to sat", 0, 7, weekday_names},
};

static const struct {
	const char *name, *meaning;
} shorthands[] = {
	{"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
	{"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
	{"@annually", "0 0 1 1 *"},
};

int cron_field_size(enum cron_field field) {
	return field == CRON_WEEKDAY ? 7 : fields[field].max - fields[field].min + 1;
}

static size_t word_length(const char *text) {
	size_t length = 0;
	while (text[length] != '\0' && blanks_length(text + length) == 0) {
		length++;
	}
	return length;
}

static bool word_is(const char *text, const char *word) {
	return word_length(text) == strlen(word) && strncasecmp(text, word, strlen(word)) == 0;
}

static const char *next_word(const char *text) {
	text += word_length(text);
	return text + blanks_length(text);
}

/* -1 if there are no digits. A long number reads as one that is too large for any field. */
static int read_digits(const char **at) {
	int number = isdigit((unsigned char)**at) ? 0 : -1;
	for (; isdigit((unsigned char)**at); (*at)++) {
		number = number < 1000 ? number * 10 + (**at - '0') : number;
	}
	return number;
}

/* A number or a name of at least three letters. -1 if the field has no such value. */
static int read_value(const struct field *field, const char **at) {
	size_t length = 0;
	while (isalpha((unsigned char)(*at)[length])) {
		length++;
	}
	for (int i = 0; length >= 3 && field->names != nullptr && field->names[i] != nullptr; i++) {
		if (strncasecmp(*at, field->names[i], length) == 0) {
			*at += length;
			return field->min + i;
		}
	}
	int number = read_digits(at);
	return number >= field->min && number <= field->max ? number : -1;
}

/* One item of a list: `*`, N or N-M, with or without /STEP. Leaves `*at` after it. */
static int read_range(enum cron_field id, const char **at, uint64_t *bits, struct error *error) {
	const struct field *field = &fields[id];
	int first = field->min, last = field->max, step = 1;
	if (**at == '*') {
		(*at)++;
	} else {
		first = read_value(field, at);
		if (**at == '-') {
			(*at)++;
			last = read_value(field, at);
		} else if (**at != '/') {
			last = first;
		}
	}
	if (first < 0 || last < 0) {
		return error_set(error, EINVAL, "the values are %s", field->values);
	}
	if (id == CRON_WEEKDAY && last == 0 && first > 0) {
		last = SUNDAY_AS_SEVEN;
	}
	if (first > last) {
		return error_set(error, EINVAL, "a range cannot go backwards; write %d-%d,%d-%d",
		                 first, field->max, field->min, last);
	}
	if (**at == '/') {
		(*at)++;
		step = read_digits(at);
	}
	/* cron takes a longer step, and then does not keep the interval that was meant. */
	if (step < 1 || step > cron_field_size(id)) {
		return error_set(error, EINVAL,
		                 "a step is 1 to %d; write other intervals like every 90m",
		                 cron_field_size(id));
	}
	for (int value = first; value <= last; value += step) {
		*bits |= UINT64_C(1) << (id == CRON_WEEKDAY ? value % SUNDAY_AS_SEVEN : value);
	}
	return 0;
}

static int read_field(enum cron_field id, const char *word, uint64_t *bits, struct error *error) {
	size_t length = word_length(word);
	const char *at = word;
	int status = read_range(id, &at, bits, error);
	while (status == 0 && *at == ',') {
		at++;
		status = read_range(id, &at, bits, error);
	}
	if (status == 0 && at != word + length) {
		status = error_set(error, EINVAL, "write it like *, 5, 1-5, 1,3 or */2");
	}
	return status == 0 ? 0
	                   : error_wrap(error, EINVAL, "\"%.*s\" is not a valid %s",
	                                length < QUOTED_MAX ? (int)length : QUOTED_MAX, word,
	                                fields[id].name);
}

static bool has_possible_date(const struct schedule *schedule) {
	static const int most_days[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	for (int month = 1; month <= 12; month++) {
		uint64_t days = (UINT64_C(2) << most_days[month]) - 1;
		if ((schedule->fields[CRON_MONTH] >> month & 1) != 0 &&
		    (schedule->fields[CRON_DAY] & days) != 0) {
			return true;
		}
	}
	return false;
}

static int read_fields(const char *text, struct schedule *schedule, struct error *error) {
	const char *words[CRON_FIELD_COUNT];
	size_t count = 0;
	for (const char *at = text; *at != '\0'; at = next_word(at), count++) {
		if (count < CRON_FIELD_COUNT) {
			words[count] = at;
		}
	}
	if (count != CRON_FIELD_COUNT) {
		return error_set(error, EINVAL,
		                 "\"%.80s\" has %zu field%s, not five (minute, hour, day of the "
		                 "month, month, day of the week); " FORMS,
		                 text, count, count == 1 ? "" : "s");
	}
	for (enum cron_field id = 0; id < CRON_FIELD_COUNT; id++) {
		if (read_field(id, words[id], &schedule->fields[id], error) < 0) {
			return -EINVAL;
		}
	}
	/* cron looks only at a field's first character, so a `*` with a step counts too. */
	schedule->either_day = *words[CRON_DAY] != '*' && *words[CRON_WEEKDAY] != '*';
	schedule->fixed_time = *words[CRON_MINUTE] != '*' && *words[CRON_HOUR] != '*';
	if (!has_possible_date(schedule)) {
		return error_set(error, ERANGE,
		                 "\"%.80s\" is an impossible date: no such month has such a day",
		                 text);
	}
	return 0;
}

static int read_interval(const char *text, struct schedule *schedule, struct error *error) {
	int status = parse_duration(text, &schedule->every_us, error);
	if (status == 0 && schedule->every_us < EVERY_MIN_US) {
		return error_set(error, EINVAL, "the shortest interval is %s",
		                 format_duration(EVERY_MIN_US).text);
	}
	return status;
}

int schedule_parse(const char *text, struct schedule *schedule, struct error *error) {
	*schedule = (struct schedule){};
	text += blanks_length(text);
	if (word_is(text + (text[0] == '@'), "every")) {
		return read_interval(next_word(text), schedule, error);
	}
	if (text[0] != '@') {
		return read_fields(text, schedule, error);
	}
	for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
		if (word_is(text, shorthands[i].name) && *next_word(text) == '\0') {
			return read_fields(shorthands[i].meaning, schedule, error);
		}
	}
	if (word_is(text, "@reboot")) {
		return error_set(error, EINVAL,
		                 "to run once at start-up, write type = oneshot and no schedule");
	}
	return error_set(error, EINVAL,
	                 "\"%.80s\" is not @hourly, @daily, @weekly, @monthly or @yearly", text);
}
