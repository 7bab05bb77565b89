/* A new instance that is ready must last a while, and answer no worse than the old one did. */
#include <inttypes.h>

#include "core/internal.h"

constexpr usec_t LOOK_EVERY_US = 50 * USEC_PER_MS;

void soak_note_baseline(struct slot *slot) {
	const struct instance *old = slot_current(slot);
	struct traffic counts;
	if (old != nullptr && !old->record->candidate && host_traffic(old, &counts)) {
		slot->service->baseline = counts;
	}
}

static bool answers_worse(struct instance *candidate) {
	struct slot *slot = candidate->slot;
	struct traffic new;
	if (!candidate->config->soak_errors || !host_traffic(candidate, &new)) {
		return false;
	}
	soak_note_baseline(slot);
	struct traffic old = slot->service->baseline;
	if (!error_rate_worse(old, new)) {
		return slot_due(slot, slot_core(slot)->now_us + LOOK_EVERY_US);
	}
	text_format(&candidate->failure,
	            "answered %" PRIu64 " of %" PRIu64 " requests with 5xx, against %" PRIu64
	            " of %" PRIu64 " before",
	            new.errors, new.requests, old.errors, old.requests);
	return true;
}

bool soak_advance(struct instance *candidate) {
	struct slot *slot = candidate->slot;
	usec_t end = instance_soak_end(candidate);
	if (answers_worse(candidate)) {
		/* Where the old instance has gone, this one serves until it is replaced. */
		const char *why = candidate->failure;
		upgrade_fail(slot, candidate, why != nullptr ? why : "answered with 5xx");
		text_replace(&candidate->failure, nullptr);
		return true;
	}
	if (slot->record->share > 0 || !slot_due(slot, end) || !healthy_since(candidate, end)) {
		return false;
	}
	upgrade_pass(candidate);
	return true;
}
