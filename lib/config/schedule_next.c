/*
 * The times that a schedule names. A local time here is what the zone's clocks show, counted in
 * seconds as if it were UTC. An instant is in real seconds since 1970.
 */
#include <time.h>

#include "config/schedule.h"
#include "config/schedule_zone.h"

constexpr int64_t MINUTE_S = 60;
constexpr int64_t HOUR_S = 60 * MINUTE_S;
constexpr int64_t DAY_S = 24 * HOUR_S;
/* The 29th of February can take 40 years to fall on the same weekday again. */
constexpr int64_t HORIZON_S = DAY_S * 366 * 41;
constexpr int64_t NO_TIME = INT64_MAX;
constexpr int PREVIEW_RUNS = 3;

static bool has(const struct schedule *schedule, enum cron_field field, int value) {
	return (schedule->fields[field] >> value & 1) != 0;
}

static bool has_day(const struct schedule *schedule, const struct tm *date) {
	bool by_number = has(schedule, CRON_DAY, date->tm_mday),
	     by_weekday = has(schedule, CRON_WEEKDAY, date->tm_wday);
	return schedule->either_day ? by_number || by_weekday : by_number && by_weekday;
}

/* The first local time after `local` that the fields match, or NO_TIME if none is before `end`. */
static int64_t next_match(const struct schedule *schedule, int64_t local, int64_t end) {
	struct tm at = {};
	gmtime_r(&(time_t){local}, &at);
	for (local += MINUTE_S - at.tm_sec; local < end;) {
		gmtime_r(&(time_t){local}, &at);
		if (!has(schedule, CRON_MONTH, at.tm_mon + 1)) {
			local = timegm(&(struct tm){
				.tm_year = at.tm_year, .tm_mon = at.tm_mon + 1, .tm_mday = 1});
		} else if (!has_day(schedule, &at)) {
			local += DAY_S - at.tm_hour * HOUR_S - at.tm_min * MINUTE_S;
		} else if (!has(schedule, CRON_HOUR, at.tm_hour)) {
			local += HOUR_S - at.tm_min * MINUTE_S;
		} else if (!has(schedule, CRON_MINUTE, at.tm_min)) {
			local += MINUTE_S;
		} else {
			return local;
		}
	}
	return NO_TIME;
}

/* The instant of the clock change that lies after `before` and no later than `after`. */
static int64_t find_change(int64_t before, int64_t after) {
	int64_t old_offset = timezone_offset(before);
	while (after - before > 1) {
		int64_t middle = before + (after - before) / 2;
		*(timezone_offset(middle) == old_offset ? &before : &after) = middle;
	}
	return after;
}

/* When the clocks show a local time: twice if they are put back, and else `first` is `last`. */
struct instants {
	int64_t first, last;
	bool skipped; /* they never do; both are the instant at which they jump over it */
};

/* No zone is a day away from UTC, or changes its clocks twice in two days. */
static struct instants instants_of(int64_t local) {
	int64_t by_old = local - timezone_offset(local - DAY_S),
		by_new = local - timezone_offset(local + DAY_S);
	bool old_holds = by_old + timezone_offset(by_old) == local,
	     new_holds = by_new + timezone_offset(by_new) == local;
	if (!old_holds && !new_holds) {
		int64_t change = find_change(by_new, by_old);
		return (struct instants){change, change, true};
	}
	return (struct instants){old_holds ? by_old : by_new, new_holds ? by_new : by_old, false};
}

/*
 * As in cron, a fixed time runs once whatever the clocks do, and a schedule with `*` for its minute
 * or hour runs whenever they show a time that matches.
 */
static int64_t next_instant(const struct schedule *schedule, int64_t after) {
	/* If the clocks are about to be put back, earlier local times are still to come. */
	int64_t local = after + usec_min(timezone_offset(after), timezone_offset(after + DAY_S));
	int64_t end = local + HORIZON_S, repeat = NO_TIME;
	while ((local = next_match(schedule, local, end)) != NO_TIME) {
		struct instants at = instants_of(local);
		if (at.first > after && (schedule->fixed_time || !at.skipped)) {
			return usec_min(at.first, repeat);
		}
		if (at.last > after && !schedule->fixed_time && !at.skipped) {
			repeat = usec_min(at.last, repeat);
		}
	}
	return repeat;
}

static usec_t next_in_zone(const struct schedule *schedule, usec_t after_us) {
	if (schedule->every_us > 0) {
		return after_us + schedule->every_us;
	}
	int64_t next = next_instant(schedule, after_us / USEC_PER_SEC);
	return next != NO_TIME ? next * USEC_PER_SEC : USEC_NEVER;
}

usec_t schedule_next(const struct schedule *schedule, const char *zone, usec_t after_us) {
	timezone_enter(zone);
	usec_t next_us = next_in_zone(schedule, after_us);
	timezone_leave();
	return next_us;
}

void schedule_add_preview(struct buf *out, const char *text, const char *zone, bool json) {
	struct schedule schedule;
	struct error error;
	struct timespec now;
	if (schedule_parse(text, &schedule, &error) < 0) {
		return;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	usec_t at_us = now.tv_sec * USEC_PER_SEC;
	const char *quote = json ? "\"" : "";
	timezone_enter(zone);
	for (int i = 0; i < PREVIEW_RUNS && (at_us = next_in_zone(&schedule, at_us)) != USEC_NEVER;
	     i++) {
		buf_printf(out, "%s%s%s%s", i > 0 ? ", " : "", quote,
		           timezone_format(at_us / USEC_PER_SEC).text, quote);
	}
	timezone_leave();
}
