/*
 * A sequential likelihood-ratio test of "each release has its own error rate" against "they share
 * one". The first is averaged over all rates (Jeffreys' prior) and the second is taken at its best
 * rate. By Ville's inequality, the chance that this ratio ever reaches 1000 for equal releases is
 * at most 1 in 1000, however often one looks.
 */
#include "core/error_rate.h"

constexpr double EVIDENCE_NEEDED = 1000;
constexpr uint64_t ERRORS_MIN = 3;
/* Enough requests prove the smallest difference, so it must also be large enough to matter. */
constexpr double ODDS_RATIO_MIN = 2;
/* Unless the old release was seen to be worse, it is taken to fail at most this share. */
constexpr double PLAUSIBLE_RATE_MAX = 0.5;

/* The natural logarithm of a positive number. Linking libm would slow every start. */
static double ln(double x) {
	constexpr double LN_2 = 0.6931471805599453;
	int exponent = 0;
	while (x > 1.5) {
		x /= 2;
		exponent++;
	}
	while (x < 0.75) {
		x *= 2;
		exponent--;
	}
	double z = (x - 1) / (x + 1), power = z, sum = 0;
	for (int n = 1; n < 24; n += 2) {
		sum += power / n;
		power *= z * z;
	}
	return 2 * sum + exponent * LN_2;
}

struct sample {
	double errors, successes;
};

static struct sample sample_of(struct traffic traffic) {
	uint64_t successes =
		traffic.requests > traffic.errors ? traffic.requests - traffic.errors : 0;
	return (struct sample){(double)traffic.errors, (double)successes};
}

/* With `errors` and `successes` in the proportion of `model`. */
static double log_likelihood(struct sample seen, struct sample model) {
	double total = model.errors + model.successes;
	return (seen.errors > 0 ? seen.errors * ln(model.errors / total) : 0) +
	       (seen.successes > 0 ? seen.successes * ln(model.successes / total) : 0);
}

/* Krichevsky and Trofimov's lower bound on the likelihood averaged over all rates. */
static double log_average_likelihood(struct sample seen) {
	double total = seen.errors + seen.successes;
	return total > 0 ? log_likelihood(seen, seen) - ln(4 * total) / 2 : 0;
}

static bool implausible(struct sample seen) {
	return seen.errors > PLAUSIBLE_RATE_MAX * (seen.errors + seen.successes);
}

bool error_rate_worse(struct traffic old, struct traffic new) {
	struct sample before = sample_of(old), after = sample_of(new);
	if (new.errors < ERRORS_MIN ||
	    after.errors * before.successes < ODDS_RATIO_MIN * before.errors * after.successes ||
	    (before.errors > 0 && before.successes == 0)) {
		return false;
	}
	struct sample both = {before.errors + after.errors, before.successes + after.successes};
	struct sample shared = both;
	if (implausible(both) && !implausible(before)) {
		shared = (struct sample){PLAUSIBLE_RATE_MAX, 1 - PLAUSIBLE_RATE_MAX};
	}
	return log_average_likelihood(before) + log_average_likelihood(after) -
	               log_likelihood(both, shared) >=
	       ln(EVIDENCE_NEEDED);
}
