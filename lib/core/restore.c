/* Brings saved records back to life. The phases then repeat whatever they begin with. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/deploy.h"
#include "core/internal.h"

/* Time to see that an instance became ready while no supervisor was looking. */
constexpr usec_t LOOK_AGAIN_US = USEC_PER_SEC;
constexpr int LISTEN_UNTOLD = UINT8_MAX;

static bool instant_valid(usec_t instant) {
	return instant >= 0 && instant < USEC_NEVER / 2;
}

static bool instance_valid(const struct instance_record *record) {
	return record->phase < PHASE_COUNT && record->listen_state <= LISTEN_DRAINING &&
	       record->reason < STOP_REASON_COUNT && record->exit.kind < EXIT_KIND_COUNT &&
	       (record->phase > PHASE_READY) == (record->reason != STOP_NONE) &&
	       record->candidate <= 1 && instant_valid(record->started_us) &&
	       instant_valid(record->stop_began_us) && instant_valid(record->delay_until_us) &&
	       instant_valid(record->drain_until_us) && instant_valid(record->deadline_us);
}

static bool deploy_valid(const struct slot_record *record) {
	bool upgrading = record->upgrade != UPGRADE_NONE || record->upgrade_queued;
	return record->deploy_stage < DEPLOY_STAGE_COUNT &&
	       record->deploy_kind < DEPLOY_KIND_COUNT &&
	       (record->deploy != 0) == (record->deploy_stage != DEPLOY_WAITING) &&
	       (record->deploy != 0 || !upgrading) && record->share <= SHARE_WHOLE;
}

bool slot_record_valid(const struct slot_record *record) {
	bool outcome_fits = record->wanted ? record->outcome <= OUTCOME_BACKOFF && !record->retired
	                                   : record->outcome != OUTCOME_BACKOFF;
	return outcome_fits && record->outcome < OUTCOME_COUNT && record->wanted <= 1 &&
	       record->fresh <= 1 && record->follow < FOLLOW_COUNT &&
	       record->track_record < RELEASE_TRACK_COUNT && deploy_valid(record) &&
	       record->index < CONFIG_INSTANCES_MAX && record->current <= 1 &&
	       record->stop_reason < STOP_REASON_COUNT && record->upgrade < UPGRADE_STAGE_COUNT &&
	       record->last_exit.kind < EXIT_KIND_COUNT && instant_valid(record->retry_at_us) &&
	       (record->stop_grace_us == USEC_UNSET || instant_valid(record->stop_grace_us)) &&
	       instance_valid(&record->instances[0]) && instance_valid(&record->instances[1]);
}

/* Arrays here grow by doubling. */
static bool is_full(size_t count) {
	return (count & (count - 1)) == 0;
}

static struct service *service_for(struct core *core, struct service_config *config) {
	struct service *last =
		core->service_count > 0 ? core->services[core->service_count - 1] : nullptr;
	if (last != nullptr && strcmp(last->config->name, config->name) == 0) {
		return last;
	}
	size_t count = core->service_count;
	struct service **services =
		is_full(count) ? reallocarray(core->services, 2 * count + 1, sizeof(void *))
			       : core->services;
	if (services == nullptr) {
		return nullptr;
	}
	core->services = services;
	struct service *service = service_create(core);
	if (service != nullptr) {
		service->config = service_config_ref(config);
		services[core->service_count++] = service;
	}
	return service;
}

static int restore_instances(struct slot *slot, const struct saved_slot *saved) {
	for (unsigned position = 0; position < 2; position++) {
		slot->listen_states_sent[position] = LISTEN_UNTOLD;
		const struct instance_record *record = &slot->record->instances[position];
		if (record->phase == PHASE_NONE) {
			continue;
		}
		struct instance *instance =
			instance_create(slot, position, saved->instances[position]);
		if (instance == nullptr) {
			return -ENOMEM;
		}
		instance->started = record->was_ready;
		instance->patient_until_us = slot_core(slot)->now_us + LOOK_AGAIN_US;
	}
	return 0;
}

int core_restore(struct core *core, const struct saved_slot *saved, struct slot **slot) {
	core_tick(core);
	struct service *service = service_for(core, saved->latest);
	if (service == nullptr) {
		return -ENOMEM;
	}
	if (saved->record->index != service->slot_count) {
		return -EBADMSG;
	}
	if ((is_full(service->slot_count) &&
	     !service_reserve_slots(service, 2 * (size_t)service->slot_count)) ||
	    (*slot = malloc(sizeof(**slot))) == nullptr) {
		return -ENOMEM;
	}
	slot_init(*slot, service);
	(*slot)->record = saved->record;
	(*slot)->config = service_config_ref(saved->own);
	config_replace(&(*slot)->previous, saved->previous);
	config_replace(&(*slot)->pending, saved->pending);
	config_replace(&(*slot)->rejected, saved->rejected);
	int result = restore_instances(*slot, saved);
	if (result == 0 && saved->record->deploy != 0) {
		result = deploy_restore(*slot);
	}
	slot_recount(*slot);
	return result;
}

void core_restore_record(struct core *core, const struct core_record *record) {
	if (record->shutting_down) {
		core->record = *record;
		core->start_anew = true;
	}
}
