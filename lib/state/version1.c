/* Converts a row of `slots` from version 1 (lastcall 0.1.0). Its other tables need no code. */
#include <string.h>

#include "state/supervisor.h"

/* What version 1 had in place of `outcome`. It stood for `wanted` too. */
enum : uint8_t {
	VERSION1_STOPPED = 0,
	VERSION1_WAITING = 1,
	VERSION1_BACKOFF = 6,
	VERSION1_DONE = 7,
	VERSION1_FAILED = 8,
};

struct version1_row {
	uint8_t slot[56];
	uint8_t instances[2][64];
	uint8_t runs[2][88];
	uint8_t listens;
	uint8_t unused[7];
};

static_assert(sizeof(struct version1_row) == VERSION1_ROW_SIZE);

static enum outcome outcome_of(uint8_t old) {
	switch (old) {
	case VERSION1_STOPPED:
	case VERSION1_WAITING:
		return OUTCOME_NONE;
	case VERSION1_BACKOFF:
		return OUTCOME_BACKOFF;
	case VERSION1_DONE:
		return OUTCOME_DONE;
	case VERSION1_FAILED:
		return OUTCOME_FAILED;
	default:
		return OUTCOME_COUNT; /* refused later, as any damage is */
	}
}

static void convert_slot(struct slot_record *slot) {
	uint8_t old = slot->outcome;
	const struct instance_record *current = &slot->instances[slot->current & 1];
	slot->outcome = outcome_of(old);
	slot->wanted = old == VERSION1_WAITING || old == VERSION1_BACKOFF;
	slot->restarting = old == VERSION1_BACKOFF || slot->instances[0].phase != PHASE_NONE ||
	                   slot->instances[1].phase != PHASE_NONE;
	if (current->phase == PHASE_READY && current->fingerprint == slot->fingerprint) {
		slot->track_record = RELEASE_GOOD;
	}
	/* Upgrades under way become one deploy, with no soak. */
	if (slot->upgrade != UPGRADE_NONE || slot->upgrade_queued) {
		slot->deploy = 1;
		slot->deploy_stage = DEPLOY_SERVERS;
	}
}

void row_from_version1(void *row, const void *old) {
	struct saved_row *to = row;
	const struct version1_row *from = old;
	memcpy(&to->slot, from->slot, sizeof(from->slot));
	for (size_t i = 0; i < 2; i++) {
		memcpy(&to->slot.instances[i], from->instances[i], sizeof(from->instances[i]));
		memcpy(&to->runs[i], from->runs[i], sizeof(from->runs[i]));
	}
	to->listens = from->listens;
	convert_slot(&to->slot);
}
