#include "supervisor/listen.h"

#include "core/host.h"
#include "core/view.h"
#include "net/drain.h"
#include "net/listeners.h"
#include "os/account.h"
#include "os/fdstore.h"
#include "relay/shared.h"
#include "supervisor/handoff.h"
#include "supervisor/relay.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

int listen_open(struct slot *slot, unsigned position, struct error *error) {
	const struct instance *instance = slot->instances[position];
	const struct service_config *config = instance != nullptr ? instance->config : slot->config;
	struct listeners *listeners = ((struct supervisor *)slot->service->core->host)->listeners;
	uint32_t instance_id = instance_id_at(slot, position);
	if (config->listen_count == 0) {
		listeners_set_state(listeners, instance_id,
		                    LISTEN_CLOSED); /* earlier settings may have had some */
		return 0;
	}
	const struct account *account = nullptr;
	int result = account_find(config->shared->user, config->shared->group, &account, error);
	const struct account *group = account;
	if (result == 0 && config->shared->listen_group != nullptr) {
		result = account_find(nullptr, config->shared->listen_group, &group, error);
	}
	return result < 0 ? result
	                  : listeners_open(listeners, instance_id, config, account->uid, group->gid,
	                                   error);
}

void listen_drop_lost(struct supervisor *supervisor, uint32_t instance_id) {
	if (listeners_lost(supervisor->listeners, instance_id)) {
		listeners_set_state(supervisor->listeners, instance_id, LISTEN_CLOSED);
	}
}

void listen_release(struct instance *instance) {
	struct run_record *record = ((struct run *)instance->host)->record;
	fdstore_close(&record->relay_shared);
	record->handoff = 0;
	listen_drop_lost(supervisor_of(instance), instance_id_of(instance));
	/* A dying server may have shut down the listener that its replacement is to inherit. */
	if (instance->record->listen_state == LISTEN_STANDBY &&
	    instance->config->listen_count > 0) {
		host_set_listen_state(instance->slot, instance_id_of(instance) % 2, LISTEN_STANDBY);
	}
}

void host_set_listen_state(struct slot *slot, unsigned position, enum listen_state listen_state) {
	struct supervisor *supervisor = slot->service->core->host;
	struct instance *instance = slot->instances[position];
	struct error reported_by_the_launch;
	if (listen_state == LISTEN_STANDBY && instance == nullptr) {
		(void)listen_open(slot, position, &reported_by_the_launch);
	}
	listeners_set_state(supervisor->listeners, instance_id_at(slot, position), listen_state);
	if (instance == nullptr || instance->host == nullptr ||
	    instance->config->listen_count == 0) {
		return;
	}
	listeners_set_share(supervisor->listeners, instance_id_of(instance),
	                    instance_share(instance));
	struct relay *relay = &((struct run *)instance->host)->extras->relay;
	/* After a takeover, the core says again what the relay knows already. */
	bool joins = listen_state == LISTEN_SERVING &&
	             (relay->memory == nullptr || relay->memory->shedding);
	if (joins && (slot->service->slot_count > 1 || instance_share(instance) > 0)) {
		listeners_commit(supervisor->listeners);
		relay_rebalance(slot->service);
	}
	/* A client that is asked to leave must find the steering changed when it comes back. */
	if (listen_state == LISTEN_STANDBY && instance->relayed) {
		listeners_commit(supervisor->listeners);
	}
	relay_update(instance->host);
}

bool host_can_share(struct core *core, const struct service_config *config) {
	return listeners_can_share(((struct supervisor *)core->host)->listeners, config);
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
	struct drain *drain =
		drain_start(listeners, instance_id_of(instance), on_connections, instance);
	const struct relay_shared *memory = run->extras->relay.memory;
	if (drain != nullptr && memory != nullptr) {
		drain_ask_relay(drain, &memory->connections, way_is_to_port(handoff_way(run)));
	}
	run->extras->checks.drain = drain;
}
