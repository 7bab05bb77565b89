/* Moves bulk data between two sockets without copying it. */
#ifndef RELAY_SPLICE_H
#define RELAY_SPLICE_H

#include "relay/side.h"

/* For less than this, copying is cheaper. */
constexpr size_t SPLICE_MIN_BYTES = 16384;

/*
 * Takes up to `limit` bytes from one side and sends them on the other, whose queue must be empty
 * and gets what does not fit. Sets `*taken`. Returns false if the caller has to read instead.
 */
bool splice_between(struct side *from, struct side *to, uint64_t limit, size_t *taken);

#endif
