/* One line on what a request still waits for: first what is under way, then what is blocked. */
#include "base/units.h"
#include "control/describe.h"
#include "control/session.h"
#include "os/clock.h"

constexpr int SHOWN_MAX = 3;

struct progress {
	struct buf *text;
	usec_t now_us;
	size_t count;
	bool under_way; /* which of the two kinds is being listed */
};

/* The instance that is soaking; else one that is starting; else one that is stopping; else nullptr.
 */
static const struct instance *busy_instance(const struct slot *slot) {
	const struct instance *candidate = slot_candidate(slot);
	if (candidate != nullptr && instance_soak_end(candidate) != 0) {
		return candidate;
	}
	const struct instance *found = nullptr;
	for (unsigned i = 0; i < 2; i++) {
		const struct instance *instance = slot->instances[i];
		enum state state = instance != nullptr ? instance_state(instance) : STATE_READY;
		if (state == STATE_STARTING || (state != STATE_READY && found == nullptr)) {
			found = instance;
		}
	}
	return found;
}

static void add_slot(struct progress *progress, const struct slot *slot) {
	const struct instance *instance = busy_instance(slot);
	bool candidate = slot->record->upgrade == UPGRADE_STARTING;
	if ((instance != nullptr || candidate) != progress->under_way ||
	    progress->count++ >= SHOWN_MAX) {
		return;
	}
	struct buf *text = progress->text;
	buf_printf(text, "%s%s", progress->count > 1 ? "; " : "", slot_label(slot).text);
	if (instance == nullptr && candidate) {
		buf_add_text(text, " is trying its new instance");
		return;
	}
	enum state state = instance != nullptr ? instance_state(instance) : slot_state(slot);
	if (instance != nullptr && slot->record->upgrade != UPGRADE_NONE) {
		buf_printf(text, " (%s)",
		           instance->record->generation == slot->record->generation ? "new"
		                                                                    : "old");
	}
	buf_printf(text, " is %s%s", state == STATE_BACKOFF ? "in " : "", state_name(state));

	[[gnu::cleanup(buf_finish)]] struct buf detail = {0};
	if (state == STATE_STARTING) {
		buf_printf(text, " (%s)",
		           format_elapsed(progress->now_us - instance->record->started_us).text);
	}
	describe_detail(&detail, slot,
	                instance != nullptr ? instance : slot->instances[slot->record->current],
	                progress->now_us);
	buf_printf(text, "%s%s", detail.length > 0 ? ": " : "", buf_text(&detail));
}

static void add_awaited(struct progress *progress, const struct core *core,
                        const struct request *request) {
	for (size_t i = 0; i < request->watch_count; i++) {
		if (list_linked(&request->watches[i].link)) {
			add_slot(progress, request->watches[i].slot);
		}
	}
	for (size_t i = 0; request->verb == VERB_SHUTDOWN && i < core->service_count; i++) {
		const struct service *service = core->services[i];
		for (size_t at = 0; at < service->slot_count; at++) {
			const struct slot *slot = service->slots[at];
			if (slot->instances[0] != nullptr || slot->instances[1] != nullptr) {
				add_slot(progress, slot);
			}
		}
	}
}

void progress_describe(struct buf *text, const struct core *core, const struct request *request) {
	struct progress progress = {.text = text, .now_us = clock_now(), .under_way = true};
	add_awaited(&progress, core, request);
	progress.under_way = false;
	add_awaited(&progress, core, request);
	if (progress.count > SHOWN_MAX) {
		buf_printf(text, "; %zu more", progress.count - SHOWN_MAX);
	}
}
