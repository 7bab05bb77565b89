/* Finds the valid name that a mistyped one most likely meant. */
#ifndef BASE_SUGGEST_H
#define BASE_SUGGEST_H

#include "base/util.h"

/* Start with {.typed = text}, and offer each valid name. */
struct suggestion {
	const char *typed;
	const char *best; /* nullptr while nothing is close */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
