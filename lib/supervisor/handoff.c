#include "supervisor/handoff.h"

#include "net/listeners.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

int handoff_prepare(struct run *run, struct error *error) {
	return relay_prepare(run, error);
}

size_t handoff_fds(const struct run *run, int fds[SERVICE_LISTEN_MAX]) {
	const struct instance *instance = run->instance;
	return run->record->relay_port == 0 ? listeners_fds(supervisor_of(instance)->listeners,
	                                                    instance_id_of(instance), fds)
	                                    : 0;
}

void handoff_recover(struct run *run) {
}

void handoff_exited(struct run *run) {
}
