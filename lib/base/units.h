/* Durations, sizes, booleans and signals, as people write and read them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "base/error.h"

/* The longest duration accepted, ten years: sums of durations cannot overflow. */
constexpr usec_t DURATION_MAX = USEC_PER_SEC * 3600 * 24 * 3650;

/* Each returns 0, or -EINVAL with a message that shows the right form. */
[[nodiscard]] int parse_duration(const char *text, usec_t *duration, struct error *error);
[[nodiscard]] int parse_size(const char *text, uint64_t *bytes, struct error *error);
[[nodiscard]] int parse_bool(const char *text, bool *value, struct error *error);
[[nodiscard]] int parse_signal(const char *text, int *signal, struct error *error);
[[nodiscard]] int parse_number(const char *text, int64_t min, int64_t max, int64_t *number,
                               struct error *error);

/* Returned by value, so that `format_duration(d).text` can be an argument to printf. */
struct short_text {
	char text[32];
};

/* Exact, and read back by parse_duration: "1m30s", "250ms". */
struct short_text format_duration(usec_t duration);
/* Rounded for reading: "12ms", "4.2s", "3m07s", "2d04h". */
struct short_text format_elapsed(usec_t duration);
/* "TERM"; the number if it has no name. */
struct short_text format_signal(int signal);

#endif
