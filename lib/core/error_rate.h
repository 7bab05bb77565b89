/* Whether a new release answers 5xx clearly more often than the old one. */
#ifndef CORE_ERROR_RATE_H
#define CORE_ERROR_RATE_H

#include <stdint.h>

struct traffic {
	uint64_t requests, errors;
};

/*
 * It may be asked again and again as the counts grow: for two releases that fail requests at random
 * at one rate of up to 50%, the chance that it ever says yes is under 1 in 1000.
 */
bool error_rate_worse(struct traffic old, struct traffic new);

#endif
