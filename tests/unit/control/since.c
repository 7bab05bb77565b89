/* The forms of --since, in a zone with summer time. */
#include "control/since.h"

#include <time.h>

#include "../check.h"
#include "base/buf.h"

/* 2027-03-14T16:00:00Z: noon in New York, on the day that its clocks went forward. */
constexpr int64_t NOW_MS = 1'805'040'000'000;

static void check_since(const char *text, const char *wanted) {
	[[gnu::cleanup(buf_finish)]] struct buf got = {0};
	struct error error;
	int64_t since_ms;
	if (since_parse(text, NOW_MS, &since_ms, &error) == 0) {
		buf_add_time(&got, since_ms);
	}
	check_text(buf_text(&got), wanted, text, __FILE__, __LINE__);
}

int main(void) {
	static const char *const cases[][2] = {
		{"2h", "2027-03-14T14:00:00.000Z"},
		{"1h 30m ago", "2027-03-14T14:30:00.000Z"},
		{"-90s", "2027-03-14T15:58:30.000Z"},
		{"today", "2027-03-14T05:00:00.000Z"},
		{"Yesterday", "2027-03-13T05:00:00.000Z"},
		{"9:30", "2027-03-14T13:30:00.000Z"},
		{"23:00", "2027-03-14T04:00:00.000Z"},
		{"15:00 UTC", "2027-03-14T15:00:00.000Z"},
		{"2027-01-31", "2027-01-31T05:00:00.000Z"},
		{"2027-01-31 14:30", "2027-01-31T19:30:00.000Z"},
		{"2026-07-01T14:30:15.25Z", "2026-07-01T14:30:15.250Z"},
		{"2026-07-01T14:30:15+05:30", "2026-07-01T09:00:15.000Z"},
		{"1900-01-01", "1970-01-01T00:00:00.000Z"},
		{"2027-02-30", ""},
		{"01-02-03", ""},
		{"01/02/2027", ""},
		{"25:00", ""},
		{"14:30 sharp", ""},
		{"1,5h", ""},
	};
	setenv("TZ", "EST5EDT,M3.2.0,M11.1.0", 1);
	tzset();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		check_since(cases[i][0], cases[i][1]);
	}
	return 0;
}
