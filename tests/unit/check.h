/* The whole framework of the unit tests: a failed check says where, and ends the program. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check_true(condition, #condition, __FILE__, __LINE__)
#define CHECK_NUMBER(got, wanted) check_number(got, wanted, #got, __FILE__, __LINE__)
#define CHECK_TEXT(got, wanted) check_text(got, wanted, #got, __FILE__, __LINE__)

static inline void check_true(_Bool holds, const char *what, const char *file, int line) {
	if (!holds) {
		fprintf(stderr, "%s:%d: %s does not hold\n", file, line, what);
		exit(1);
	}
}

static inline void check_number(long long got, long long wanted, const char *what, const char *file,
                                int line) {
	if (got != wanted) {
		fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, got, wanted);
		exit(1);
	}
}

static inline void check_text(const char *got, const char *wanted, const char *what,
                              const char *file, int line) {
	if (got == nullptr || strcmp(got, wanted) != 0) {
		fprintf(stderr, "%s:%d: %s is \"%s\", not \"%s\"\n", file, line, what,
		        got != nullptr ? got : "(null)", wanted);
		exit(1);
	}
}

/* `full` when LASTCALL_FULL=1. */
static inline int scale(int usual, int full) {
	const char *value = getenv("LASTCALL_FULL");
	return value != nullptr && strcmp(value, "1") == 0 ? full : usual;
}

#endif
