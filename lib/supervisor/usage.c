#include "supervisor/usage.h"

#include "supervisor/members.h"

bool instance_usage(const struct instance *instance, uint64_t exact_above_bytes,
                    struct usage *usage) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	/* A child that has not reached its exec would show the supervisor's memory. */
	if (instance->host != nullptr && instance->started && proc_usable()) {
		run_list_processes(instance->host, &pids);
	}
	usage_measure(&pids, exact_above_bytes, usage);
	return usage->processes > 0 && !pids.failed;
}

bool host_usage(const struct instance *instance, struct usage *usage) {
	return instance_usage(instance, 0, usage);
}
