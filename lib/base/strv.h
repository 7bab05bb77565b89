/* A growing list of owned strings, usable as argv. A zeroed strv is empty. */
#ifndef BASE_STRV_H
#define BASE_STRV_H

#include "base/util.h"

struct strv {
	char **items; /* followed by nullptr, unless it is nullptr itself */
	size_t count, capacity;
};

void strv_finish(struct strv *strv);
/* Both return 0 or -ENOMEM. strv_take owns `text` either way, and treats nullptr as -ENOMEM. */
int strv_add(struct strv *strv, const char *text);
int strv_take(struct strv *strv, char *text);

/* An empty list of strings. */
extern const char *const no_texts[1];

/* The length of any list of strings that ends in nullptr.  */
static inline size_t texts_count(const void *list) {
	size_t count = 0;
	while (((const char *const *)list)[count] != nullptr) {
		count++;
	}
	return count;
}

#endif
