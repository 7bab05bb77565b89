/* Stopping everything: on request, or because an essential service has ended. */
#include <stdlib.h>

#include "core/internal.h"

/* The longest that any of its instances would take to stop, were there no cap. */
static usec_t full_grace(const struct service *service) {
	usec_t given = service->core->record.shutdown_grace_us;
	usec_t longest = 0;
	for (size_t i = 0; i < 2 * (size_t)service->slot_count; i++) {
		const struct instance *instance = service->slots[i / 2]->instances[i % 2];
		if (instance != nullptr) {
			usec_t grace =
				given != USEC_UNSET ? given : instance->config->shared->grace_us;
			grace = usec_min(grace, GRACE_LONGEST_US);
			longest = grace > longest ? grace : longest;
		}
	}
	return longest;
}

/* For each service, the longest chain of graces through it. nullptr without memory. */
static usec_t *measure_chains(const struct core *core) {
	size_t count = core->service_count;
	usec_t *chains = calloc(2 * count + 1, sizeof(usec_t));
	if (chains == nullptr) {
		return nullptr;
	}
	usec_t *graces = chains + count;
	usec_t removed = 0;
	for (size_t i = 0; i < count; i++) {
		graces[i] = full_grace(core->services[i]);
		removed += core->services[i]->removed ? graces[i] : 0;
	}
	if (config_stop_chains(core->config, graces, chains) < 0) {
		free(chains);
		return nullptr;
	}
	/* Removed services, which come last here, may head any chain. */
	usec_t longest = removed;
	for (size_t i = 0; i < count; i++) {
		chains[i] = core->services[i]->removed ? longest : chains[i] + removed;
		longest = chains[i] > longest ? chains[i] : longest;
	}
	return chains;
}

static usec_t share_of_timeout(const struct service *service, const usec_t *chains) {
	const struct core *core = service->core;
	usec_t timeout = core->config->shutdown_timeout_us;
	usec_t grace = full_grace(service);
	usec_t chain = grace;
	if (chains != nullptr) {
		chain = chains[service->removed ? (ptrdiff_t)core->service_count - 1
		                                : config_find(core->config, service->config->name)];
	}
	if (chain <= timeout) {
		return grace;
	}
	usec_t share = (usec_t)((double)grace * ((double)timeout / (double)chain));
	return share - share % USEC_PER_MS;
}

void shutdown_order(struct core *core) {
	bool capped = core->config->shutdown_timeout_us != USEC_NEVER;
	usec_t *chains = capped ? measure_chains(core) : nullptr;
	for (size_t i = core->service_count; i-- > 0;) {
		struct service *service = core->ordered[i];
		usec_t grace =
			capped ? share_of_timeout(service, chains) : core->record.shutdown_grace_us;
		for (size_t at = 0; at < service->slot_count; at++) {
			struct slot *slot = service->slots[at];
			if (slot_active(slot)) {
				order_stop(slot, STOP_SHUTDOWN, grace);
			}
		}
	}
	free(chains);
}

static void begin(struct core *core, const char *reason) {
	bool first = !core->record.shutting_down || core->start_anew;
	core->start_anew = false;
	core->record.shutting_down = true;
	host_save_core(core);
	if (first) {
		host_shutting_down(core, reason);
	}
	if (core->config != nullptr) {
		shutdown_order(core);
	}
}

void core_shutdown(struct core *core, usec_t grace_us) {
	core_tick(core);
	usec_t *grace = &core->record.shutdown_grace_us;
	if (grace_us != USEC_UNSET && (*grace == USEC_UNSET || grace_us < *grace)) {
		*grace = grace_us;
	}
	begin(core, "as asked");
}

void core_kill_all(struct core *core) {
	core_shutdown(core, USEC_UNSET);
	for (size_t i = 0; i < core->service_count; i++) {
		for (size_t at = 0; at < core->services[i]->slot_count; at++) {
			if (slot_alive(core->services[i]->slots[at])) {
				order_kill(core->services[i]->slots[at], STOP_SHUTDOWN);
			}
		}
	}
}

void shutdown_for_essential(struct slot *slot) {
	struct service *service = slot->service;
	struct core *core = service->core;
	if (!service->config->essential || core->record.shutting_down || slot->record->retired ||
	    slot_wanted(slot) || slot_alive(slot) || slot->record->scheduled) {
		return;
	}
	slot_recount(slot);
	const uint16_t *tally = service->tally;
	bool last = tally[FACT_ALIVE] + tally[FACT_PENDING] + tally[FACT_BACKOFF] == 0;
	if (!last && slot->record->outcome != OUTCOME_FAILED) {
		return;
	}
	core->record.ended_itself = true;
	core->record.exit_code = (uint8_t)slot_exit_code(slot);
	struct error reason;
	error_set(&reason, 0, "%s is essential and has ended", slot_label(slot).text);
	begin(core, reason.text);
}

bool shutdown_advance(struct core *core) {
	if (!core->start_anew || core->tally[FACT_ALIVE] > 0 || !list_empty(&core->deploys)) {
		return false;
	}
	/* The mark goes last: until then, another crash only leads here again. */
	core->start_anew = false;
	core->record = (struct core_record){.shutdown_grace_us = USEC_UNSET};
	for (size_t i = 0; i < core->service_count; i++) {
		for (size_t at = 0; at < core->services[i]->slot_count; at++) {
			slot_renew(core->services[i]->slots[at]);
		}
	}
	slots_reconcile(core, nullptr, nullptr);
	host_save_core(core);
	return true;
}

bool core_finished(const struct core *core) {
	return core->record.shutting_down && !core->start_anew && core->tally[FACT_ALIVE] == 0;
}

int core_exit_code(const struct core *core) {
	if (core->record.ended_itself) {
		return core->record.exit_code;
	}
	return core->record.killed ? RESULT_KILLED : RESULT_OK;
}
