/* The relay's lines in its service's log. Writing one never waits. */
#ifndef RELAY_COMPLAINT_H
#define RELAY_COMPLAINT_H

#include "base/util.h"

/* Allows `burst` lines in each `interval_us`. The rest starts as zero. */
struct rate_limit {
	usec_t interval_us;
	unsigned burst;
	unsigned written, left_out;
	usec_t until_us;
};

[[gnu::format(printf, 2, 3)]] void complain_limited(struct rate_limit *limit, const char *format,
                                                    ...);

#endif
