/* [Timer], and its calendar events as systemd.time(7) gives them. */
#include "import/systemd-timer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/schedule.h"
#include "import/quote.h"

#define DIGITS "0123456789"

struct calendar {
	const char *fields[CRON_FIELD_COUNT]; /* in cron's syntax */
	const char *year, *second, *zone;
};

static const struct {
	const char *name, *meaning;
} shorthands[] = {
	{"minutely", "*:*"},       {"hourly", "*:0"},  {"daily", "0:0"},
	{"weekly", "mon"},         {"monthly", "*-1"}, {"quarterly", "1,4,7,10-1"},
	{"semiannually", "1,7-1"}, {"yearly", "1-1"},  {"annually", "1-1"},
};

/* `Mon..Fri` becomes `mon-fri`, and `00/15` becomes `0/15`. */
static const char *to_cron(struct job *job, const char *text) {
	struct buf out = {};
	for (const char *at = text; *at != '\0'; at++) {
		bool starts_number = at == text || !isdigit((unsigned char)at[-1]);
		if (at[0] == '.' && at[1] == '.') {
			buf_add_char(&out, '-');
			at++;
		} else if (!(starts_number && at[0] == '0' && isdigit((unsigned char)at[1])) &&
		           strcmp(at, ",") != 0) {
			buf_add_char(&out, (char)tolower((unsigned char)*at));
		}
	}
	return job_keep(job, &out);
}

/* Fills in two or three parts, from `parts[0]` or, with `from_end`, up to `parts[2]`. */
static bool read_parts(struct job *job, const char *word, const char *separator,
                       const char **const parts[3], bool from_end) {
	[[gnu::cleanup(strv_finish)]] struct strv pieces = {};
	job_split(job, word, separator, &pieces);
	if (pieces.count != 2 && pieces.count != 3) {
		return false;
	}
	for (size_t i = 0; i < pieces.count; i++) {
		*parts[from_end ? i + 3 - pieces.count : i] = to_cron(job, pieces.items[i]);
	}
	return true;
}

static bool read_word(struct job *job, const char *word, bool first, struct calendar *calendar) {
	const char **fields = calendar->fields;
	for (size_t i = 0; first && i < COUNT_OF(shorthands); i++) {
		word = strcasecmp(word, shorthands[i].name) == 0 ? shorthands[i].meaning : word;
	}
	if (isalpha((unsigned char)word[0]) && first) {
		fields[CRON_WEEKDAY] = to_cron(job, word);
	} else if (isalpha((unsigned char)word[0])) {
		calendar->zone = job_printf(job, "%s", word);
	} else if (strchr(word, ':') != nullptr) {
		return read_parts(job, word, ":",
		                  (const char **[]){&fields[CRON_HOUR], &fields[CRON_MINUTE],
		                                    &calendar->second},
		                  false);
	} else {
		return read_parts(
			job, word, "-",
			(const char **[]){&calendar->year, &fields[CRON_MONTH], &fields[CRON_DAY]},
			true);
	}
	return true;
}

/* systemd wants both the day and the weekday to match. So does cron, if the day starts with `*`. */
static bool require_both_days(struct job *job, const char **fields) {
	const char *day = fields[CRON_DAY];
	if (day[0] == '*' || fields[CRON_WEEKDAY][0] == '*') {
		return true;
	}
	fields[CRON_DAY] = job_printf(job, "*/31,%s", day);
	return strspn(day, DIGITS) == 1 && day[0] == '1';
}

static const char *join_fields(struct job *job, const struct calendar *calendar) {
	const char *const *fields = calendar->fields;
	return job_printf(job, "%s %s %s %s %s", fields[CRON_MINUTE], fields[CRON_HOUR],
	                  fields[CRON_DAY], fields[CRON_MONTH], fields[CRON_WEEKDAY]);
}

/* Returns false if cron's fields cannot name the event's days and minutes. */
static bool read_calendar(struct job *job, const char *text, struct calendar *calendar) {
	*calendar = (struct calendar){{"0", "0", "*", "*", "*"}, .year = "*", .second = "0"};
	[[gnu::cleanup(strv_finish)]] struct strv words = {};
	job_split(job, text, BLANKS, &words);
	for (size_t i = 0; i < words.count; i++) {
		if (!read_word(job, words.items[i], i == 0, calendar)) {
			return false;
		}
	}
	struct error why;
	return strcmp(calendar->year, "*") == 0 && require_both_days(job, calendar->fields) &&
	       schedule_parse(join_fields(job, calendar), &(struct schedule){}, &why) == 0;
}

/* Two events make one schedule if they differ in one field at most. */
static bool merge(struct job *job, struct calendar *into, const struct calendar *other) {
	int differing = -1;
	for (int field = 0; field < CRON_FIELD_COUNT; field++) {
		if (strcmp(into->fields[field], other->fields[field]) != 0) {
			if (differing >= 0) {
				return false;
			}
			differing = field;
		}
	}
	if (strcmp(into->second, other->second) != 0 ||
	    strcmp(into->zone ?: "", other->zone ?: "") != 0) {
		return false;
	}
	if (differing >= 0) {
		/* A `*` stays in front, where it decides how the days combine. */
		const char *a = into->fields[differing], *b = other->fields[differing];
		into->fields[differing] =
			job_printf(job, "%s,%s", b[0] == '*' ? b : a, b[0] == '*' ? a : b);
	}
	return true;
}

/* The interval of an event such as `*:*:0/15`, or 0. */
static long every_seconds(struct job *job, const struct calendar *calendar) {
	const char *step = strchr(calendar->second, '/');
	if (strcmp(join_fields(job, calendar), "* * * * *") != 0) {
		return 0;
	}
	long seconds = step != nullptr ? strtol(step + 1, nullptr, 10) : calendar->second[0] == '*';
	return seconds < 60 ? seconds : 0;
}

static bool import_calendar(struct unit *unit, struct section *timer) {
	struct job *job = unit->job;
	struct calendar whole, event;
	struct item *first = nullptr;
	for (struct item *item = nullptr;
	     (item = section_next(timer, "OnCalendar", item)) != nullptr;) {
		if (!read_calendar(job, item->value, &event)) {
			block_note(unit->block, item,
			           "left out: a schedule cannot name these times");
		} else if (first == nullptr) {
			first = item;
			whole = event;
		} else if (!merge(job, &whole, &event)) {
			block_note(unit->block, item,
			           "left out: a service has one schedule; copy the section for "
			           "this one");
		}
	}
	if (first == nullptr) {
		return false;
	}
	long seconds = every_seconds(job, &whole);
	block_set(unit->block, first, "schedule",
	          seconds > 0 ? job_printf(job, "every %lds", seconds) : join_fields(job, &whole));
	if (seconds <= 0 && strcmp(whole.second, "0") != 0) {
		block_note(unit->block, first, "it now runs once, at the start of that minute");
	}
	if (whole.zone != nullptr) {
		block_set(unit->block, first, "timezone", quote_value(job, whole.zone));
	}
	return true;
}

static bool import_interval(struct unit *unit, struct section *timer) {
	struct item *from_start = section_next(timer, "OnUnitActiveSec", nullptr);
	struct item *item = from_start ?: section_next(timer, "OnUnitInactiveSec", nullptr);
	usec_t interval_us = unit_time(unit, item, USEC_NEVER);
	if (interval_us == USEC_NEVER) {
		return false;
	}
	interval_us = interval_us > USEC_PER_SEC ? interval_us : USEC_PER_SEC;
	block_set(unit->block, item, "schedule",
	          job_printf(unit->job, "every %s", format_duration(interval_us).text));
	if (from_start == nullptr) {
		block_note(unit->block, item, "the interval now counts from the start of a run");
	}
	return true;
}

bool unit_import_timer(struct unit *unit) {
	struct section *timer = unit_section(unit, "[Timer]");
	if (timer == nullptr) {
		return false;
	}
	struct item *target = section_take(timer, "Unit");
	if (target != nullptr && strcmp(unit_expand(unit, target, target->value),
	                                job_printf(unit->job, "%s.service", unit->name)) != 0) {
		block_note(unit->block, target, "left out: the timer is for another unit");
		list_for_each (link, &timer->items) {
			item_of(link)->used = true;
		}
		return false;
	}
	section_take(timer, "AccuracySec");
	bool scheduled = import_calendar(unit, timer) || import_interval(unit, timer);
	bool at_start = false;
	list_for_each (link, &timer->items) {
		struct item *item = item_of(link);
		if (is_one_of(item->key, "OnBootSec OnStartupSec OnActiveSec")) {
			at_start = true;
			block_note(unit->block, item, "%s",
			           scheduled ? "a job does not run at start-up"
			                     : "it now runs at start-up, with no delay");
		} else if (strcmp(item->key, "Persistent") == 0 &&
		           is_one_of(item->value, "no false off 0")) {
			item->used = true;
		} else if (strcmp(item->key, "Persistent") == 0) {
			block_note(
				unit->block, item,
				"a run that falls after a shutdown of lastcall is not made up for");
		}
	}
	if (!scheduled && !at_start) {
		block_set(unit->block, timer->header, "autostart", "no");
	}
	return scheduled;
}
