/* Host functions that their parts do not define yet. */
#include "core/host.h"

[[gnu::weak]] struct service_config *host_resolve(struct core *core, struct service_config *config,
                                                  bool follow,
                                                  const struct service_config *rejected) {
	return service_config_ref(config);
}
[[gnu::weak]] bool host_traffic(const struct instance *instance, struct traffic *counts) {
	return false;
}
[[gnu::weak]] bool host_can_share(struct core *core, const struct service_config *config) {
	return false;
}
[[gnu::weak]] const char *host_handoff(const struct instance *instance) {
	return nullptr;
}
[[gnu::weak]] void host_schedule_changed(struct slot *slot) {
}
[[gnu::weak]] void host_signal_all(struct instance *instance, int signal) {
	host_signal(instance, signal);
}
