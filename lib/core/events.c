/* What the host tells the core. Each notes a fact, and saves it if it could not be learnt again. */
#include "core/internal.h"

void core_started(struct instance *instance, int pid) {
	instance->started = true;
	instance->pid = instance_exited(instance) ? 0 : pid;
	slot_touch(instance->slot);
}

void core_exited(struct instance *instance, enum exit_kind kind, int value) {
	instance->pid = 0;
	if (!instance_exited(instance)) {
		instance_edit(instance)->exit.kind = (uint8_t)kind;
		instance_edit(instance)->exit.value = (uint8_t)value;
		host_save_slot(instance->slot);
		slot_touch(instance->slot);
	}
}

void core_launch_failed(struct instance *instance, int exit_code, const char *why) {
	instance->launch_failed = true;
	text_format(&instance->failure, "could not start: %s", why);
	core_exited(instance, EXIT_KIND_CODE, exit_code);
}

void core_ready(struct instance *instance) {
	if (in_phase(instance, PHASE_STARTING) && !instance->record->announced) {
		instance_edit(instance)->announced = true;
		host_save_slot(instance->slot);
		slot_touch(instance->slot);
	}
}

void core_handoff(struct instance *instance, bool relayed) {
	instance->relayed = relayed;
	slot_touch(instance->slot);
}

void core_start_hint(struct instance *instance, const char *hint) {
	if (instance->hinted || (hint != nullptr && in_phase(instance, PHASE_STARTING))) {
		text_replace(&instance->status, hint);
		instance->hinted = instance->status != nullptr;
	}
}

void core_start_refused(struct instance *instance, const char *why) {
	instance->refused = instance_running(instance);
	core_unhealthy(instance, why);
}

void core_out_of_memory(struct instance *instance) {
	instance->out_of_memory = true;
}

void core_signal_denied(struct instance *instance) {
	instance->signal_denied = true;
}

void core_watchdog(struct instance *instance) {
	if (instance->watchdog_at_us != 0) {
		instance->watchdog_at_us =
			host_now(slot_core(instance->slot)) + instance->config->shared->watchdog_us;
	}
}

void core_unhealthy(struct instance *instance, const char *why) {
	if (!instance_stopping(instance)) {
		text_replace(&instance->failure, why);
		core_tick(slot_core(instance->slot));
		instance_condemn(instance);
		slot_changed(instance->slot);
	}
}

void core_stopping(struct instance *instance) {
	if (in_phase(instance, PHASE_READY)) {
		core_tick(slot_core(instance->slot));
		stop_begin(instance, STOP_EXITED, USEC_UNSET);
		slot_changed(instance->slot);
		report(instance->slot, instance, WEIGHT_ROUTINE, "it says so");
	}
}

void core_extend_start(struct instance *instance, usec_t by_us) {
	usec_t until = host_now(slot_core(instance->slot)) + usec_min(by_us, USEC_NEVER / 4);
	if (in_phase(instance, PHASE_STARTING) && until > instance->record->deadline_us) {
		instance_edit(instance)->deadline_us = until;
		host_save_slot(instance->slot);
	}
}

void core_set_status(struct instance *instance, const char *status) {
	instance->hinted = false;
	text_replace(&instance->status, status[0] != '\0' ? status : nullptr);
}

void core_connections(struct instance *instance, unsigned waiting, unsigned open) {
	instance->counted = true;
	instance->queue_empty = waiting == 0;
	instance->connections = waiting + open;
	slot_touch(instance->slot);
}

void core_hook_done(struct instance *instance) {
	instance->hook_done = true;
	slot_touch(instance->slot);
}

void core_lingering(struct instance *instance) {
	if (!instance->lingering) {
		instance->lingering = true;
		slot_touch(instance->slot);
	}
}

void core_gone(struct instance *instance) {
	instance->gone = true;
	slot_touch(instance->slot);
}

void core_stranded(struct instance *instance) {
	/* A oneshot is never run again unasked. */
	instance->stranded = !instance->config->completes;
	slot_recount(instance->slot);
	slot_touch(instance->slot);
}
