/* A binary heap of the slots that wait for some instant, soonest first. */
#include "core/internal.h"

static void put(struct core *core, struct slot *slot, size_t at) {
	core->timers[at] = slot;
	slot->timer = (uint32_t)at + 1;
}

static void sift(struct core *core, struct slot *slot, size_t at) {
	struct slot **heap = core->timers;
	while (at > 0 && heap[(at - 1) / 2]->wake_us > slot->wake_us) {
		put(core, heap[(at - 1) / 2], at);
		at = (at - 1) / 2;
	}
	for (size_t child = 2 * at + 1; child < core->timer_count; child = 2 * at + 1) {
		if (child + 1 < core->timer_count &&
		    heap[child + 1]->wake_us < heap[child]->wake_us) {
			child++;
		}
		if (heap[child]->wake_us >= slot->wake_us) {
			break;
		}
		put(core, heap[child], at);
		at = child;
	}
	put(core, slot, at);
}

void timers_update(struct core *core, struct slot *slot) {
	if (slot->wake_us != USEC_NEVER) {
		sift(core, slot, slot->timer > 0 ? slot->timer - 1 : core->timer_count++);
	} else if (slot->timer > 0) {
		struct slot *last = core->timers[--core->timer_count];
		if (last != slot) {
			sift(core, last, slot->timer - 1);
		}
		slot->timer = 0;
	}
}
