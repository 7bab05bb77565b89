/* Arrays that are indexed by a number from elsewhere, such as a row or a descriptor. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stddef.h>

/* Grows it from `*count` to `wanted` items, the new ones zeroed. With nullptr, nothing has changed.
 */
void *array_extend(void *array, size_t *count, size_t wanted, size_t item_size);

#endif
