/* Local time in a named zone, from the C library and the machine's time zone database. */
#ifndef CONFIG_SCHEDULE_ZONE_H
#define CONFIG_SCHEDULE_ZONE_H

#include "base/units.h"

/* Whether the database has a zone such as "Europe/Paris". "UTC" needs no database. */
[[nodiscard]] int timezone_check(const char *name, struct error *error);

/*
 * Between these two, local time is that of the zone, or the machine's for nullptr. They do not
 * nest, and only one thread may use local time.
 */
void timezone_enter(const char *name);
void timezone_leave(void);

/* The seconds that local time is ahead of UTC, at that many seconds since 1970. */
int64_t timezone_offset(int64_t time_s);
/* As 2000-01-01T02:30:00-05:00, in local time. */
struct short_text timezone_format(int64_t time_s);

#endif
