/* The words that go with a negative errno on its way up to the user. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/util.h"

struct error {
	char text[1024]; /* ends in "..." if there was more */
};

/* Each returns -code, so that `return error_set(...)` does both jobs. */
[[gnu::format(printf, 3, 4)]] int error_set(struct error *error, int code, const char *format, ...);
/* As error_set, followed by ": " and the system's words for `code`. */
[[gnu::format(printf, 3, 4)]] int error_system(struct error *error, int code, const char *format,
                                               ...);
/* Puts context and ": " before the text that is there. */
[[gnu::format(printf, 3, 4)]] int error_wrap(struct error *error, int code, const char *format,
                                             ...);
int error_no_memory(struct error *error);

#endif
