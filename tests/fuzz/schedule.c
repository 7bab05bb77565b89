/* Any text is a schedule or is refused, and a schedule's next run is the first of its times. */
#include "config/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	static const char *const zones[] = {"UTC", "America/New_York", "Australia/Lord_Howe",
	                                    "America/Santiago"};
	char *text = strndup((const char *)data, size);
	struct schedule schedule;
	struct error error;
	if (schedule_parse(text, &schedule, &error) == 0) {
		const char *zone = zones[size % COUNT_OF(zones)];
		usec_t now_us = (usec_t)(hash_text(text) % UINT32_MAX) * USEC_PER_SEC;
		usec_t next_us = schedule_next(&schedule, zone, now_us);
		if (next_us <= now_us ||
		    (next_us != USEC_NEVER && schedule.every_us == 0 &&
		     schedule_next(&schedule, zone, now_us + (next_us - now_us) / 2) != next_us)) {
			abort();
		}
	}
	free(text);
	return 0;
}
