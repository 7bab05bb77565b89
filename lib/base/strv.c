#include "base/strv.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *const no_texts[1] = {nullptr};

void strv_finish(struct strv *strv) {
	for (size_t i = 0; i < strv->count; i++) {
		free(strv->items[i]);
	}
	free(strv->items);
	*strv = (struct strv){0};
}

int strv_take(struct strv *strv, char *text) {
	if (text == nullptr) {
		return -ENOMEM;
	}
	if (strv->count + 2 > strv->capacity) {
		size_t capacity = strv->capacity == 0 ? 8 : strv->capacity * 2;
		char **items = reallocarray(strv->items, capacity, sizeof(*items));
		if (items == nullptr) {
			free(text);
			return -ENOMEM;
		}
		strv->items = items;
		strv->capacity = capacity;
	}
	strv->items[strv->count++] = text;
	strv->items[strv->count] = nullptr;
	return 0;
}

int strv_add(struct strv *strv, const char *text) {
	return strv_take(strv, strdup(text));
}
