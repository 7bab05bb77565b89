/* sim FIRST_SEED COUNT. With a COUNT of 1, or for a seed that fails, it prints the trace. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

struct world world;
static jmp_buf failure;

/* A linear congruential generator, of which only the high bits are good. */
unsigned roll(unsigned sides) {
	world.dice = world.dice * UINT64_C(6364136223846793005) + 1;
	return (unsigned)((world.dice >> 32) * sides >> 32);
}

bool chance(unsigned percent) {
	return roll(100) < percent;
}

bool trouble(void) {
	return !world.calm && chance(world.trouble_percent);
}

usec_t a_while(void) {
	static const usec_t whiles[] = {0, 0, MS(1), MS(50), MS(100), MS(500), MS(1000), MS(2500)};
	return whiles[roll(COUNT_OF(whiles))];
}

void trace_line(const char *format, ...) {
	va_list args;
	va_start(args, format);
	printf("%9.3f  ", (double)world.now_us / USEC_PER_SEC);
	vprintf(format, args);
	putchar('\n');
	va_end(args);
}

void violated(const struct model *model, const char *rule) {
	if (model != nullptr) {
		TRACE("FAILED at %c:%u, seed %" PRIu64 ": %s", SLOT_NAME(model), world.seed, rule);
	} else {
		TRACE("FAILED, seed %" PRIu64 ": %s", world.seed, rule);
	}
	longjmp(failure, 1);
}

static bool passes(uint64_t seed, bool tracing) {
	heap_clear();
	/* Squared, or neighbouring seeds would roll in step. */
	uint64_t spread = seed * UINT64_C(0x9e3779b97f4a7c15);
	world = (struct world){.seed = seed, .dice = spread ^ (spread >> 29) * spread};
	world.tracing = tracing;
	if (setjmp(failure) != 0) {
		return false;
	}
	world.now_us = world.recover_us = USEC_PER_SEC;
	world.launch_budget = chance(30) ? 1 + roll(2) : 2 * SLOT_COUNT;
	world.link = 1;
	for_each_model(model) {
		model->service = (unsigned)(model - world.models) / INSTANCES_MAX;
		model->index = (unsigned)(model - world.models) % INSTANCES_MAX;
	}
	file_invent();
	if (chance(30)) {
		play_deploys();
	} else {
		play_storm();
	}
	finish();
	return true;
}

static bool parse(const char *text, uint64_t *number) {
	char *end;
	*number = strtoull(text, &end, 10);
	return text[0] >= '0' && text[0] <= '9' && *end == '\0';
}

int main(int argc, char **argv) {
	uint64_t first;
	uint64_t count;
	if (argc != 3 || !parse(argv[1], &first) || !parse(argv[2], &count)) {
		fputs("usage: sim FIRST_SEED COUNT\n", stderr);
		return RESULT_USAGE;
	}
	setvbuf(stdout, nullptr, _IOLBF, 0);
	for (uint64_t i = 0; i < count; i++) {
		if (!passes(first + i, count == 1)) {
			if (count > 1) {
				passes(first + i, true);
			}
			return RESULT_FAILED;
		}
	}
	printf("%" PRIu64 " seeds passed\n", count);
	return RESULT_OK;
}
