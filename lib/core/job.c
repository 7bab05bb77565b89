/* A job is a oneshot that the host starts at set times. */
#include "core/internal.h"

void job_schedule(struct slot *slot, bool on) {
	if (on != slot->record->scheduled) {
		host_edit_slot(slot)->scheduled = on;
		host_edit_slot(slot)->due_us = 0;
	}
	host_schedule_changed(slot);
}

void core_set_due(struct slot *slot, usec_t due_us) {
	host_edit_slot(slot)->due_us = due_us;
	host_save_slot(slot);
}

void core_run_job(struct slot *slot, usec_t next_due_us) {
	struct core *core = slot_core(slot);
	core_tick(core);
	host_edit_slot(slot)->due_us = next_due_us;
	if (!slot->record->scheduled || core->record.shutting_down) {
		host_save_slot(slot);
	} else if (slot_wanted(slot) || slot_alive(slot)) {
		host_save_slot(slot);
		report_event((struct event){.slot = slot, .weight = WEIGHT_TROUBLE, .deploy = true},
		             "skipping a run, as the last one %s",
		             slot_alive(slot) ? "is still going" : "is still waiting");
	} else {
		host_edit_slot(slot)->restarting = false;
		host_edit_slot(slot)->follow = FOLLOW_SCHEDULE;
		slot_want_up(slot);
		slot_changed(slot);
	}
}
