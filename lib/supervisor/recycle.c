/*
 * Memory is measured once a second. The hard part is a limit that is too low, where each new
 * instance would be replaced in its turn. So an instance is doubted if it was over the limit at its
 * first second, or if it and the one before it both passed the limit young. A doubted instance is
 * replaced only while it still grows; if it levels off, the limit is reported instead.
 */
#include "supervisor/recycle.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/units.h"
#include "core/view.h"
#include "os/clock.h"
#include "os/loop.h"
#include "supervisor/logging.h"
#include "supervisor/supervisor.h"
#include "supervisor/usage.h"

constexpr usec_t PAUSE_US = USEC_PER_SEC;
/* The pause is this many times what measuring took, if that is longer. */
constexpr int PAUSE_PER_WORK = 50;
constexpr usec_t YOUNG_US = 60 * USEC_PER_SEC;
/* No growth for this long is a level. Growth is a fiftieth of the size, and at least a MiB. */
constexpr usec_t LEVEL_US = 3 * USEC_PER_SEC;
constexpr uint64_t GROWTH_PARTS = 50;
constexpr uint64_t MIB = 1 << 20;
constexpr uint64_t WARM_UP_BYTES = 512 * MIB;
/* A slow warm-up grows as a leak does, so one in this many may reach twice the limit to level off.
 */
constexpr unsigned LENIENT_EVERY = 4;
/* After a recycle that failed, doubling. */
constexpr usec_t RETRY_FIRST_US = 5 * USEC_PER_SEC;
constexpr usec_t RETRY_LONGEST_US = 600 * USEC_PER_SEC;

/* What is known of one instance under one limit. */
struct findings {
	usec_t started_us;
	uint64_t limit_bytes;
	bool was_under;      /* the limit, a second or more after it was ready */
	uint64_t mark_bytes; /* the size from which growth counts; 0: it is not over the limit */
	usec_t mark_us;
	uint64_t level_bytes; /* the size that was reported as a fresh instance's; 0: none */
	usec_t retry_us, retry_at_us;
};

struct recycler {
	struct list link; /* while its slot has an instance to look at */
	uint32_t row;
	unsigned young_in_a_row; /* that were replaced for their memory */
	struct findings findings;
};

/* By row; nullptr where no slot has asked. */
static struct recycler **recyclers;
static size_t recycler_count;
static struct list watched = {&watched, &watched};
static ev_timer timer;
static usec_t next_look_us = USEC_NEVER;

static double in_mib(uint64_t bytes) {
	return (double)bytes / MIB;
}

/* Version 0.1.0 did not save when an instance became ready. */
static usec_t ready_since(const struct instance *instance) {
	return instance->record->ready_us ?: instance->record->started_us;
}

/* The ready instance of a slot that has a limit, or nullptr. */
static struct instance *subject_of(const struct slot *slot) {
	if (slot == nullptr || (slot->service->config->shared->recycle_memory == 0 &&
	                        slot->service->config->shared->recycle_age_us == 0)) {
		return nullptr;
	}
	struct instance *instance = slot->instances[slot->record->current];
	return instance != nullptr && instance->record->phase == PHASE_READY ? instance : nullptr;
}

static void report_low_limit(struct findings *findings, const struct instance *instance,
                             uint64_t bytes) {
	findings->level_bytes = bytes;
	log_about(instance->host,
	          "a fresh instance already uses %.1fM, which exceeds recycle_memory (%.1fM), so "
	          "it is "
	          "not recycled; raise the limit",
	          in_mib(bytes), in_mib(findings->limit_bytes));
}

/* Begins the findings, if they are not yet for this instance and this limit. */
static void meet(struct recycler *recycler, const struct instance *instance, usec_t now_us) {
	struct findings *findings = &recycler->findings;
	uint64_t limit_bytes = instance->slot->service->config->shared->recycle_memory;
	bool same_instance = findings->started_us == instance->record->started_us;
	if (same_instance && findings->limit_bytes == limit_bytes) {
		return;
	}
	if (findings->limit_bytes != limit_bytes) {
		recycler->young_in_a_row = 0;
	}
	/* One that has run for a while, as at a takeover or a reload, says nothing of a fresh one.
	 */
	bool fresh = now_us - ready_since(instance) < PAUSE_US;
	*findings = (struct findings){.started_us = instance->record->started_us,
	                              .limit_bytes = limit_bytes,
	                              .was_under = !fresh};
	struct usage usage;
	if (fresh && limit_bytes > 0 && instance_usage(instance, limit_bytes, &usage) &&
	    usage.memory_bytes > limit_bytes) {
		report_low_limit(findings, instance, usage.memory_bytes);
	}
}

static bool is_young(const struct instance *instance, usec_t now_us) {
	return now_us - ready_since(instance) < YOUNG_US;
}

static bool still_grows(struct recycler *recycler, const struct instance *instance, uint64_t bytes,
                        usec_t now_us) {
	struct findings *findings = &recycler->findings;
	uint64_t mark = findings->mark_bytes;
	if (bytes <= mark + MIB || bytes <= mark + mark / GROWTH_PARTS) {
		if (now_us - findings->mark_us >= LEVEL_US && mark > 0) {
			report_low_limit(findings, instance, bytes);
		}
		return false;
	}
	bool lenient = recycler->young_in_a_row % LENIENT_EVERY == LENIENT_EVERY - 1;
	if (mark > 0 && (!lenient || bytes / 2 >= findings->limit_bytes)) {
		return true;
	}
	findings->mark_bytes = bytes;
	findings->mark_us = now_us;
	return false;
}

/* Returns the instance's memory if that calls for its replacement, and else 0. */
static uint64_t excess_memory(struct recycler *recycler, const struct instance *instance,
                              usec_t now_us) {
	struct findings *findings = &recycler->findings;
	bool young = is_young(instance, now_us);
	uint64_t limit_bytes = findings->limit_bytes;
	/* A limit that is too low must not leave a leak with no limit at all. */
	if (findings->level_bytes > 0) {
		limit_bytes = 2 * findings->level_bytes + (young ? WARM_UP_BYTES : 0);
	}
	struct usage usage;
	if (limit_bytes == 0 || !instance_usage(instance, limit_bytes, &usage)) {
		return 0;
	}
	if (usage.memory_bytes <= limit_bytes) {
		findings->was_under |= now_us - ready_since(instance) >= PAUSE_US;
		findings->mark_bytes = 0;
		return 0;
	}
	bool doubted = findings->level_bytes == 0 && findings->retry_us == 0 &&
	               (!findings->was_under || (young && recycler->young_in_a_row > 0));
	return !doubted || still_grows(recycler, instance, usage.memory_bytes, now_us)
	               ? usage.memory_bytes
	               : 0;
}

/* Returns when to look again. `replaced` gets the recycler if a recycle has begun. */
static usec_t look_at(struct recycler *recycler, struct instance *instance, usec_t now_us,
                      struct list *replaced) {
	struct findings *findings = &recycler->findings;
	const struct service_shared *limits = instance->slot->service->config->shared;
	meet(recycler, instance, now_us);
	if (now_us < findings->retry_at_us) {
		return findings->retry_at_us;
	}
	usec_t old_at_us = limits->recycle_age_us > 0
	                           ? ready_since(instance) + limits->recycle_age_us
	                           : USEC_NEVER;
	uint64_t bytes = excess_memory(recycler, instance, now_us);
	struct error why;
	if (bytes > 0) {
		error_set(&why, 0, "it uses %.1fM, over recycle_memory (%.1fM)", in_mib(bytes),
		          in_mib(limits->recycle_memory));
	} else if (now_us >= old_at_us) {
		error_set(&why, 0, "it has reached recycle_age (%s)",
		          format_duration(limits->recycle_age_us).text);
	} else {
		return limits->recycle_memory > 0 ? usec_min(old_at_us, now_us + PAUSE_US)
		                                  : old_at_us;
	}
	bool young = bytes > 0 && is_young(instance, now_us);
	if (core_recycle(instance, why.text)) {
		recycler->young_in_a_row = young ? recycler->young_in_a_row + 1 : 0;
		findings->retry_us = findings->retry_us > 0
		                             ? usec_min(findings->retry_us * 2, RETRY_LONGEST_US)
		                             : RETRY_FIRST_US;
		findings->retry_at_us = now_us + findings->retry_us;
		list_remove(&recycler->link);
		list_append(replaced, &recycler->link);
	}
	return now_us + PAUSE_US;
}

static void look_again(struct supervisor *supervisor, usec_t at_us) {
	if (at_us < next_look_us) {
		next_look_us = at_us;
		timer_set(supervisor->loop, &timer, at_us - clock_now());
	}
}

static void on_timer(struct ev_loop *loop, ev_timer *unused, int events) {
	struct supervisor *supervisor = timer.data;
	usec_t now_us = clock_now(), at_us = USEC_NEVER;
	struct list replaced;
	list_init(&replaced);
	list_for_each_safe (link, &watched) {
		struct recycler *recycler = CONTAINER_OF(link, struct recycler, link);
		struct instance *instance = subject_of(supervisor->slots[recycler->row]);
		if (instance != nullptr) {
			at_us = usec_min(at_us, look_at(recycler, instance, now_us, &replaced));
		} else {
			list_remove(link);
		}
	}
	/* They go last, so that each instance of a busy service gets its turn. */
	for (struct list *link; (link = list_shift(&replaced)) != nullptr;) {
		list_append(&watched, link);
	}
	usec_t rested_us = now_us + (clock_now() - now_us) * PAUSE_PER_WORK;
	next_look_us = USEC_NEVER;
	look_again(supervisor, at_us > rested_us ? at_us : rested_us);
}

static struct recycler *recycler_of(struct supervisor *supervisor, uint32_t row) {
	if (row >= recycler_count) {
		void *grown = array_extend(recyclers, &recycler_count, supervisor->slot_capacity,
		                           sizeof(struct recycler *));
		if (grown == nullptr) {
			return nullptr;
		}
		if (recyclers == nullptr) {
			ev_init(&timer, on_timer);
			timer.data = supervisor;
		}
		recyclers = grown;
	}
	if (recyclers[row] == nullptr &&
	    (recyclers[row] = malloc(sizeof(struct recycler))) != nullptr) {
		*recyclers[row] = (struct recycler){.row = row};
	}
	return recyclers[row];
}

void recycle_watch(struct slot *slot) {
	struct supervisor *supervisor = slot->service->core->host;
	struct instance *instance = subject_of(slot);
	struct recycler *recycler =
		instance != nullptr ? recycler_of(supervisor, slot->host_row) : nullptr;
	if (recycler == nullptr) {
		return;
	}
	if (!list_linked(&recycler->link)) {
		list_append(&watched, &recycler->link);
	}
	usec_t now_us = clock_now();
	meet(recycler, instance, now_us);
	look_again(supervisor, now_us + PAUSE_US);
}

void recycle_watch_all(struct core *core) {
	for (size_t i = 0; i < core->service_count; i++) {
		for (size_t j = 0; j < core->services[i]->slot_count; j++) {
			recycle_watch(core->services[i]->slots[j]);
		}
	}
}
