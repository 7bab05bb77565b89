/* The value of --since. */
#ifndef CONTROL_SINCE_H
#define CONTROL_SINCE_H

#include "base/error.h"

/*
 * Reads "2h" or "2h ago"; "today" or "yesterday"; "14:30", the last time that the clock showed it;
 * or an ISO date, with or without a time and a zone. Times are local unless they name a zone, and
 * are given in milliseconds since 1970.
 */
[[nodiscard]] int since_parse(const char *text, int64_t now_ms, int64_t *since_ms,
                              struct error *error);

#endif
