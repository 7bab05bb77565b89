/* Passes the core's word on who takes connections to the listeners, and their counts back. */
#include "supervisor/internal.h"

int doors_open(struct slot *slot, unsigned position, struct error *error) {
	const struct instance *instance = slot->instances[position];
	const struct service_config *config = instance != nullptr ? instance->config : slot->config;
	struct listeners *listeners = ((struct supervisor *)slot->service->core->host)->listeners;
	uint32_t owner = owner_at(slot, position);
	if (config->listen_count == 0) {
		listeners_set_door(listeners, owner,
		                   DOOR_CLOSED); /* earlier settings may have had some */
		return 0;
	}
	const struct account *account = nullptr;
	int result = account_find(config->user, config->group, &account, error);
	return result < 0 ? result
	                  : listeners_open(listeners, owner, config, account->uid, account->gid,
	                                   error);
}

void doors_drop_lost(struct supervisor *supervisor, uint32_t owner) {
	if (listeners_lost(supervisor->listeners, owner)) {
		listeners_set_door(supervisor->listeners, owner, DOOR_CLOSED);
	}
}

void doors_release(struct instance *instance) {
	doors_drop_lost(supervisor_of(instance), owner_of(instance));
	/* A dying server may have shut down the listener that its replacement is to inherit. */
	if (instance->record->door == DOOR_STANDBY && instance->config->listen_count > 0) {
		host_set_door(instance->slot, owner_of(instance) % 2, DOOR_STANDBY);
	}
}

void host_set_door(struct slot *slot, unsigned position, enum door door) {
	struct supervisor *supervisor = slot->service->core->host;
	struct instance *instance = slot->instances[position];
	struct error reported_by_the_launch;
	if (door == DOOR_STANDBY && instance == nullptr) {
		(void)doors_open(slot, position, &reported_by_the_launch);
	}
	listeners_set_door(supervisor->listeners, owner_at(slot, position), door);
	if (door == DOOR_SERVING && instance != nullptr && instance->host != nullptr) {
		relay_ensure(instance->host);
	}
}

static void on_connections(void *data, unsigned waiting, unsigned open) {
	core_connections(data, waiting, open);
}

void host_drain(struct instance *instance) {
	struct run *run = instance->host;
	struct listeners *listeners = supervisor_of(instance)->listeners;
	listeners_commit(listeners);
	relay_drain(run);
	/* Without a count, the core waits until the time to drain is over. */
	run->extras->drain = drain_start(listeners, owner_of(instance), on_connections, instance);
}
