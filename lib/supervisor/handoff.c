/*
 * With `handoff = auto`, a test connection waits on each passed socket while $PORT is tried again
 * and again. The first one that the server accepts decides the way, for as long as it runs.
 */
#include "supervisor/handoff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "core/host.h"
#include "core/view.h"
#include "net/holder.h"
#include "net/inet.h"
#include "net/port.h"
#include "net/private.h"
#include "net/probe.h"
#include "os/clock.h"
#include "os/loop.h"
#include "supervisor/hint.h"
#include "supervisor/members.h"
#include "supervisor/rows.h"
#include "supervisor/run.h"
#include "supervisor/supervisor.h"

constexpr usec_t PAUSE_FIRST_US = 2 * USEC_PER_MS;
constexpr usec_t PAUSE_LONGEST_US = USEC_PER_SEC;
/* So that readiness is noticed no later than this part of the time that it took. */
constexpr int AGE_PER_PAUSE = 16;

struct attempt {
	struct run *run;
	struct probe *probe;
};

/* Lasts from the launch until the instance is ready and its way is known. */
struct search {
	ev_timer timer;
	struct hint hint;
	size_t attempt_count;
	struct attempt attempts[]; /* $PORT, then the `listen` lines */
};

enum way handoff_way(const struct run *run) {
	const struct run_record *record = run->record;
	if (record->handoff != WAY_VERSION_1 && record->handoff < WAY_COUNT) {
		return record->handoff;
	}
	return record->relay_port == 0                          ? WAY_SOCKET
	       : run->instance->config->handoff == HANDOFF_HTTP ? WAY_HTTP
	                                                        : WAY_TCP;
}

const char *host_handoff(const struct instance *instance) {
	static const char *const names[WAY_COUNT] = {
		[WAY_SOCKET] = "socket", [WAY_NAMESPACE] = "namespace", [WAY_LOOPBACK] = "loopback",
		[WAY_PORT] = "port",     [WAY_HTTP] = "http",           [WAY_TCP] = "tcp",
	};
	const struct run *run = instance->host;
	return run != nullptr && instance->config->listen_count > 0 ? names[handoff_way(run)]
	                                                            : nullptr;
}

static bool sibling_has_relay_to_port(const struct run *run) {
	const struct service *service = run->instance->slot->service;
	for (size_t i = 0; i < 2 * (size_t)service->slot_count; i++) {
		const struct instance *other = service->slots[i / 2]->instances[i % 2];
		if (other != nullptr && other->host != nullptr &&
		    way_is_to_port(handoff_way(other->host))) {
			return true;
		}
	}
	return false;
}

bool handoff_list_sockets(struct run *run, struct buf *inodes) {
	[[gnu::cleanup(buf_finish)]] struct buf pids = {};
	run_list_processes(run, &pids);
	return holder_list(&pids, inodes);
}

bool handoff_accepted_by(struct run *run, uint32_t inode) {
	const struct instance_record *record = run->instance->record;
	bool may_be_a_relay = handoff_way(run) == WAY_UNKNOWN && sibling_has_relay_to_port(run);
	/* Of several that start together, one may never win a race for a connection. */
	if (!record->candidate && !may_be_a_relay) {
		return true;
	}
	[[gnu::cleanup(buf_finish)]] struct buf inodes = {};
	if (inode != 0 && handoff_list_sockets(run, &inodes)) {
		return holder_has(&inodes, inode);
	}
	/* With no proof to be had, it must at least have lasted. */
	return !may_be_a_relay && clock_now() - record->started_us >= STABLE_RUN_US;
}

static void cancel_attempts(struct search *search) {
	for (size_t i = 0; i < search->attempt_count; i++) {
		probe_cancel(search->attempts[i].probe);
	}
	search->attempt_count = 0;
}

void handoff_stop(struct run *run) {
	struct search *search = run->extras->checks.search;
	if (search != nullptr) {
		cancel_attempts(search);
		ev_timer_stop(supervisor_of(run->instance)->loop, &search->timer);
		free(search);
		run->extras->checks.search = nullptr;
	}
}

static enum way way_of_sockets(const struct run *run) {
	enum privacy privacy = private_kind(supervisor_of(run->instance)->listeners,
	                                    instance_id_of(run->instance));
	return privacy == PRIVACY_NAMESPACE  ? WAY_NAMESPACE
	       : privacy == PRIVACY_LOOPBACK ? WAY_LOOPBACK
	                                     : WAY_SOCKET;
}

static void decide(struct run *run, enum way way) {
	struct instance *instance = run->instance;
	run->record->handoff = (uint8_t)way;
	if (way == WAY_PORT) {
		private_close(supervisor_of(instance)->listeners, instance_id_of(instance));
	}
	handoff_stop(run);
	core_start_hint(instance, nullptr);
	core_handoff(instance, way_is_relayed(way));
	relay_update(run);
	checks_way_found(run);
}

static void on_attempt(void *data, const char *why) {
	struct attempt *attempt = data;
	struct run *run = attempt->run;
	attempt->probe = nullptr;
	if (why == nullptr) {
		bool port = attempt == run->extras->checks.search->attempts;
		decide(run, port ? WAY_PORT : way_of_sockets(run));
	}
}

static bool attempt_accepted_by(void *data, uint32_t inode) {
	return handoff_accepted_by(((struct attempt *)data)->run, inode);
}

static void renew_attempts(struct run *run, struct search *search) {
	for (size_t i = 0; i < search->attempt_count; i++) {
		struct attempt *attempt = &search->attempts[i];
		struct probe_spec spec = {
			.kind = CHECK_ACCEPT,
			.instance_id = instance_id_of(run->instance),
			.line = (uint8_t)(i > 0 ? i - 1 : 0),
			.relay_port = i == 0 ? run->record->relay_port : 0,
			.accepted_by_it = attempt_accepted_by,
			.done = on_attempt,
			.data = attempt,
		};
		struct error tried_again_later;
		attempt->run = run;
		if (attempt->probe == nullptr && (i > 0 || spec.relay_port != 0)) {
			(void)probe_start(&attempt->probe, supervisor_of(run->instance)->listeners,
			                  &spec, &tried_again_later);
		}
	}
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
	struct run *run = timer->data;
	struct search *search = run->extras->checks.search;
	const struct instance_record *record = run->instance->record;
	bool known = handoff_way(run) != WAY_UNKNOWN;
	if (record->phase > PHASE_DRAIN || (known && record->phase != PHASE_STARTING)) {
		handoff_stop(run);
		return;
	}
	usec_t age = clock_now() - record->started_us;
	renew_attempts(run, search);
	hint_look(run, &search->hint, age);
	usec_t pause = usec_min(PAUSE_FIRST_US + age / AGE_PER_PAUSE, PAUSE_LONGEST_US);
	timer_set(loop, timer, known ? PAUSE_LONGEST_US : pause);
}

static int begin_search(struct run *run, struct error *error) {
	const struct service_config *config = run->instance->config;
	bool known = handoff_way(run) != WAY_UNKNOWN;
	/* `ready = accept` means the first line. */
	size_t lines = config->ready.kind == CHECK_ACCEPT ? 1 : config->listen_count;
	size_t count = known ? 0 : 1 + lines;
	handoff_stop(run);
	struct search *search = calloc(1, sizeof(*search) + count * sizeof(struct attempt));
	if (search == nullptr) {
		return error_no_memory(error);
	}
	search->attempt_count = count;
	ev_init(&search->timer, on_timer);
	search->timer.data = run;
	timer_set(supervisor_of(run->instance)->loop, &search->timer, known ? PAUSE_LONGEST_US : 0);
	run->extras->checks.search = search;
	return 0;
}

static bool port_promised(void *data, uint16_t port) {
	const struct saved *saved = data;
	for (size_t i = 0; i < saved->rows.row_count; i++) {
		const struct run_record *runs = saved_row(saved, i)->runs;
		if (runs[0].relay_port == port || runs[1].relay_port == port) {
			return true;
		}
	}
	return false;
}

/* A server that takes its socket may have another use for the variable, such as an admin port. */
static bool has_own_port(const struct service_config *config) {
	unsigned long port = 0;
	for (const char *const *line = config->shared->env; *line != nullptr; line++) {
		if (strncmp(*line, "PORT=", strlen("PORT=")) == 0) {
			const char *value = *line + strlen("PORT=");
			port = strtoul(value + strspn(value, "\"'"), nullptr, 10);
		}
	}
	for (size_t line = 0; line < config->listen_count; line++) {
		if (inet_is_ip(&config->listen[line]) && inet_port(&config->listen[line]) == port) {
			return false;
		}
	}
	return port != 0;
}

static int offer_sockets(struct run *run, struct error *error) {
	const struct instance *instance = run->instance;
	const struct service_config *config = instance->config;
	struct listeners *listeners = supervisor_of(instance)->listeners;
	struct relay_account account;
	int result = relay_account_of(config, &account, error);
	/* nginx, which needs listen_nonblock, matches passed sockets to its config by their ports.
	 */
	bool other_port_will_do = !config->listen_nonblock && !hint_needs_true_port(config);
	return result < 0 ? result
	                  : private_open(listeners, instance_id_of(instance), other_port_will_do,
	                                 account.uid, account.gid, error);
}

/* All who hold a socket share this flag, and a sibling's relay must never block in accept. */
static void set_blocking(const struct run *run) {
	const struct service_config *config = run->instance->config;
	bool shared_with_relay =
		!listeners_can_share(supervisor_of(run->instance)->listeners, config) &&
		way_of_sockets(run) == WAY_SOCKET && handoff_way(run) == WAY_UNKNOWN &&
		sibling_has_relay_to_port(run);
	int fds[SERVICE_LISTEN_MAX];
	for (size_t count = handoff_fds(run, fds); count > 0; count--) {
		ioctl(fds[count - 1], FIONBIO,
		      &(int){config->listen_nonblock || shared_with_relay});
	}
}

int handoff_prepare(struct run *run, struct error *error) {
	static const enum way ways[] = {[HANDOFF_AUTO] = WAY_UNKNOWN,
	                                [HANDOFF_SOCKET] = WAY_SOCKET,
	                                [HANDOFF_HTTP] = WAY_HTTP,
	                                [HANDOFF_TCP] = WAY_TCP};
	struct instance *instance = run->instance;
	const struct service_config *config = instance->config;
	struct supervisor *supervisor = supervisor_of(instance);
	if (config->listen_count == 0) {
		return 0;
	}
	enum way way = ways[config->handoff];
	int result = 0;
	if (way == WAY_UNKNOWN) {
		result = offer_sockets(run, error);
	} else {
		private_close(supervisor->listeners, instance_id_of(instance));
	}
	if (result == 0 && (way_is_to_port(way) || (way == WAY_UNKNOWN && !has_own_port(config)))) {
		result = port_pick(port_promised, &supervisor->saved, error);
		run->record->relay_port = result > 0 ? (uint16_t)result : 0;
	}
	if (result < 0) {
		return result;
	}
	run->record->handoff = (uint8_t)way;
	core_handoff(instance, way_is_relayed(way));
	set_blocking(run);
	return begin_search(run, error);
}

size_t handoff_fds(const struct run *run, int fds[SERVICE_LISTEN_MAX]) {
	const struct instance *instance = run->instance;
	return way_is_to_port(handoff_way(run)) ? 0
	                                        : private_fds(supervisor_of(instance)->listeners,
	                                                      instance_id_of(instance), fds);
}

void handoff_recover(struct run *run) {
	struct instance *instance = run->instance;
	if (instance->config->listen_count == 0) {
		return;
	}
	core_handoff(instance, way_is_relayed(handoff_way(run)));
	relay_recover(run);
	listeners_set_share(supervisor_of(instance)->listeners, instance_id_of(instance),
	                    instance_share(instance));
	struct error error;
	if (begin_search(run, &error) < 0) {
		core_stranded(instance);
	}
}

void handoff_exited(struct run *run) {
	struct instance *instance = run->instance;
	const struct instance_record *record = instance->record;
	if (instance->config->listen_count == 0) {
		return;
	}
	handoff_stop(run);
	if (record->phase == PHASE_STARTING) {
		hint_exited(run, way_of_sockets(run) == WAY_LOOPBACK);
	}
	bool unasked = record->phase <= PHASE_READY || record->reason == STOP_UNHEALTHY;
	if (unasked && instance->config->restart != RESTART_NEVER) {
		relay_detach(run);
	} else {
		/* No one will accept what is queued there, and the relay would wait for it. */
		private_close(supervisor_of(instance)->listeners, instance_id_of(instance));
	}
}
