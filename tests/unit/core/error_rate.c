/* Simulates soaks, to count how often equal releases are reverted and how soon bad ones are. */
#include "core/error_rate.h"

#include "../check.h"
#include "base/util.h"

/* A soak of 5 s is judged every 50 ms. */
constexpr unsigned LOOKS = 100;

static uint64_t seed = 1;

/* SplitMix64, scaled to [0, 1). */
static double draw(void) {
	uint64_t bits = seed += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static void serve(struct traffic *traffic, uint64_t until, double rate) {
	for (; traffic->requests < until; traffic->requests++) {
		traffic->errors += draw() < rate;
	}
}

struct scenario {
	unsigned old_before; /* requests that the old release has had when the soak begins */
	unsigned old_during; /* in a canary, it goes on serving */
	unsigned new_during;
};

/* Returns the new release's requests at the verdict, or 0 if it passed. */
static uint64_t soak(struct scenario scenario, double old_rate, double new_rate) {
	struct traffic old = {0}, new = {0};
	unsigned looks = scenario.new_during < LOOKS ? scenario.new_during : LOOKS;
	for (uint64_t look = 1; look <= looks; look++) {
		serve(&old, scenario.old_before + scenario.old_during * look / looks, old_rate);
		serve(&new, scenario.new_during * look / looks, new_rate);
		if (error_rate_worse(old, new)) {
			return new.requests;
		}
	}
	return 0;
}

static void test_equal_releases_pass(unsigned upgrades) {
	static const double rates[] = {0, 0.001, 0.01, 0.05, 0.2, 0.35, 0.5};
	static const struct scenario scenarios[] = {
		{0, 0, 20},   {0, 0, 500},    {3, 0, 100},    {30, 0, 30},
		{30, 0, 500}, {1000, 0, 100}, {500, 0, 1000}, {0, 900, 100},
	};
	for (size_t i = 0; i < COUNT_OF(rates); i++) {
		unsigned reverts = 0, most = 0;
		for (size_t j = 0; j < COUNT_OF(scenarios); j++) {
			unsigned count = 0;
			for (unsigned n = 0; n < upgrades; n++) {
				count += soak(scenarios[j], rates[i], rates[i]) > 0;
			}
			reverts += count;
			most = count > most ? count : most;
		}
		size_t total = upgrades * COUNT_OF(scenarios);
		printf("equal at %4.1f%%: %u of %zu reverted; at worst %u of %u\n", rates[i] * 100,
		       reverts, total, most, upgrades);
		CHECK(reverts * 1000ULL < total);
	}
}

static uint64_t errors_to_fail(struct traffic old) {
	uint64_t count = 1;
	while (count < 1000 && !error_rate_worse(old, (struct traffic){count, count})) {
		count++;
	}
	return count;
}

static void test_nothing_but_errors_fails_at_once(void) {
	CHECK_NUMBER(errors_to_fail((struct traffic){1'000'000'000'000, 0}), 3);
	CHECK_NUMBER(errors_to_fail((struct traffic){1000, 0}), 3);
	CHECK_NUMBER(errors_to_fail((struct traffic){1000, 10}), 3);
	CHECK_NUMBER(errors_to_fail((struct traffic){10, 0}), 6);
	CHECK_NUMBER(errors_to_fail((struct traffic){0, 0}), 13);
	CHECK(errors_to_fail((struct traffic){1, 0}) <= 15);
	CHECK(errors_to_fail((struct traffic){1000, 500}) <= 20);
}

static void test_what_is_not_clearly_worse_passes(void) {
	/* Both are down, as when their database is. */
	CHECK_NUMBER(errors_to_fail((struct traffic){50, 50}), 1000);
	CHECK(!error_rate_worse((struct traffic){1000, 900}, (struct traffic){1000, 910}));
	CHECK(!error_rate_worse((struct traffic){1000, 300}, (struct traffic){1000, 3}));
	CHECK(!error_rate_worse((struct traffic){1'000'000, 0}, (struct traffic){2, 2}));
	CHECK(!error_rate_worse((struct traffic){1'000'000'000, 1'000'000},
	                        (struct traffic){1'000'000'000, 1'200'000}));
}

static void test_worse_releases_fail(double old_rate, double new_rate) {
	constexpr unsigned UPGRADES = 200;
	unsigned caught = 0;
	uint64_t requests = 0;
	for (unsigned n = 0; n < UPGRADES; n++) {
		uint64_t after = soak((struct scenario){2000, 0, 1000}, old_rate, new_rate);
		caught += after > 0;
		requests += after;
	}
	CHECK(caught >= UPGRADES * 98 / 100);
	printf("%.0f%% after %.0f%%: %u of %u reverted, after %ju requests on average\n",
	       new_rate * 100, old_rate * 100, caught, UPGRADES, (uintmax_t)(requests / caught));
}

int main(void) {
	test_equal_releases_pass((unsigned)scale(1000, 25000));
	test_nothing_but_errors_fails_at_once();
	test_what_is_not_clearly_worse_passes();
	test_worse_releases_fail(0, 0.03);
	test_worse_releases_fail(0.01, 0.1);
	test_worse_releases_fail(0.2, 0.5);
	return 0;
}
