#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

/* Longer names are compared by their beginnings. */
constexpr int COMPARED_MAX = 64;

/* Letter case, and '-' against '_', make no difference. */
static size_t fold(const char *text, char folded[COMPARED_MAX + 1]) {
	size_t length = strnlen(text, COMPARED_MAX);
	for (size_t i = 0; i < length; i++) {
		folded[i] = (char)(text[i] == '-' ? '_' : tolower((unsigned char)text[i]));
	}
	folded[length] = '\0';
	return length;
}

static size_t least(size_t a, size_t b) {
	return a < b ? a : b;
}

/* Counts the letters to add, drop or replace, and the neighbours to swap. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length) {
	size_t rows[3][COMPARED_MAX + 1] = {0};
	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				row[j] = i + j;
				continue;
			}
			row[j] = least(least(above[j], row[j - 1]) + 1,
			               above[j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
				row[j] = least(row[j], two_above[j - 2] + 1);
			}
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *name) {
	char typed[COMPARED_MAX + 1], valid[COMPARED_MAX + 1];
	size_t typed_length = fold(suggestion->typed, typed), valid_length = fold(name, valid);
	size_t shorter = least(typed_length, valid_length);
	size_t distance = count_edits(typed, typed_length, valid, valid_length);
	bool mistyped =
		distance <= (typed_length + valid_length + 3) / 6 && distance < valid_length;
	/* "dir" for "directory", or "environment" for "env". */
	bool same_start = shorter >= 3 && memcmp(typed, valid, shorter) == 0;
	if (!mistyped && same_start) {
		distance += COMPARED_MAX;
	}
	if ((mistyped || same_start) &&
	    (suggestion->best == nullptr || distance < suggestion->distance)) {
		suggestion->best = name;
		suggestion->distance = distance;
	}
}
