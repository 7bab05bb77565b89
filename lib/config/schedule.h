/* When a job runs: the value of `schedule`, and the times that it names. */
#ifndef CONFIG_SCHEDULE_H
#define CONFIG_SCHEDULE_H

#include "base/buf.h"
#include "base/units.h"

enum cron_field {
	CRON_MINUTE,
	CRON_HOUR,
	CRON_DAY,
	CRON_MONTH,
	CRON_WEEKDAY,
	CRON_FIELD_COUNT,
};

struct schedule {
	usec_t every_us;                   /* 0: the fields apply */
	uint64_t fields[CRON_FIELD_COUNT]; /* bit N for the value N; Sunday is 0 */
	bool either_day;                   /* a day matches by its number or by its weekday */
	bool fixed_time;                   /* neither the minute nor the hour starts with `*` */
};

/* It looks at no file. Returns 0, -EINVAL, or -ERANGE for a date such as the 30th of February. */
[[nodiscard]] int schedule_parse(const char *text, struct schedule *schedule, struct error *error);
/* How many values a field has, which is its longest step. */
int cron_field_size(enum cron_field field);

/*
 * The first run later than `after_us`, or USEC_NEVER. Both are wall-clock times, in microseconds
 * since 1970. `zone` has passed timezone_check, or is nullptr for the machine's.
 */
usec_t schedule_next(const struct schedule *schedule, const char *zone, usec_t after_us);

/*
 * Adds the next three runs of the schedule `text`, as ISO dates in the zone with ", " between them.
 * With `json` each is in quotes.
 */
void schedule_add_preview(struct buf *out, const char *text, const char *zone, bool json);

#endif
