#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void *array_extend(void *array, size_t *count, size_t wanted, size_t item_size) {
	char *grown = reallocarray(array, wanted, item_size);
	if (grown != nullptr) {
		memset(grown + *count * item_size, 0, (wanted - *count) * item_size);
		*count = wanted;
	}
	return grown;
}
