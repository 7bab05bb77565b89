#include "supervisor/systemd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "core/view.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"
#include "supervisor/kill_mode.h"
#include "supervisor/loop.h"
#include "supervisor/notify_message.h"

constexpr double EXTEND_EVERY_S = 1.0;
/* Beyond the last deadline: time to give up on a process, and to write the last lines. */
constexpr usec_t EXTEND_MARGIN_US = ABANDON_AFTER_US + FLUSH_WAIT_US;
constexpr usec_t RETRY_US = 100 * USEC_PER_MS;
/* No further name is added to a STATUS of this length. */
constexpr size_t STATUS_BYTES = 160;

/* Returns false if it is worth sending again: the listener's queue was full. */
[[gnu::format(printf, 2, 3)]]
static bool tell(struct systemd *systemd, const char *format, ...) {
	struct error line;
	va_list args;
	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	if (sendto(systemd->socket, line.text, strlen(line.text), MSG_NOSIGNAL, &systemd->name.any,
	           systemd->name.length) >= 0 ||
	    (errno != EAGAIN && errno != ENOMEM && errno != EINTR)) {
		return true;
	}
	timer_set(systemd->loop, &systemd->retry, RETRY_US);
	return false;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events) {
	systemd_update(CONTAINER_OF(timer, struct systemd, retry));
}

static void extend(struct systemd *systemd) {
	const struct core *core = systemd->core;
	usec_t now = clock_now();
	usec_t last = now;
	for (size_t i = 0; i < core->service_count; i++) {
		for (size_t at = 0; at < (size_t)2 * core->services[i]->slot_count; at++) {
			usec_t deadline = core->services[i]
			                          ->slots[at / 2]
			                          ->record->instances[at % 2]
			                          .deadline_us;
			last = deadline > last ? deadline : last;
		}
	}
	tell(systemd, "EXTEND_TIMEOUT_USEC=%" PRId64, last - now + EXTEND_MARGIN_US);
}

static void on_extend(struct ev_loop *loop, ev_timer *timer, int events) {
	extend(CONTAINER_OF(timer, struct systemd, extend));
}

/* 0 if there is none, or if it is another process's. */
static usec_t watchdog_period() {
	const char *period = getenv("WATCHDOG_USEC");
	const char *pid = getenv("WATCHDOG_PID");
	int64_t number = 0;
	struct error ignored;
	bool ours = period != nullptr && (pid == nullptr || parse_number(pid, getpid(), getpid(),
	                                                                 &number, &ignored) == 0);
	return ours && parse_number(period, USEC_PER_MS, DURATION_MAX, &number, &ignored) == 0
	               ? number
	               : 0;
}

bool systemd_hears_command(const struct service_config *config) {
	const char *name = config->argv != nullptr ? getenv("NOTIFY_SOCKET") : nullptr;
	return name != nullptr && name[0] != '\0';
}

static bool command_reports_ready(const struct service_config *config) {
	return systemd_hears_command(config) && !service_has(config, KEY_READY) &&
	       config->ready.kind == CHECK_STARTED;
}

usec_t systemd_command_watchdog(const struct service_config *config) {
	bool judged = config->shared->watchdog_us > 0 || config->shared->health.kind != CHECK_NONE;
	return systemd_hears_command(config) && !judged ? watchdog_period() : 0;
}

/* The settings of the wrapped command, or nullptr. */
static const struct service_config *wrapped(const struct core *core) {
	bool wrapping = core->service_count == 1 && core->services[0]->config->argv != nullptr;
	return wrapping ? core->services[0]->config : nullptr;
}

static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events) {
	struct systemd *systemd = CONTAINER_OF(timer, struct systemd, watchdog);
	const struct service_config *command = wrapped(systemd->core);
	/* Between its runs and while it is being stopped, the command is not expected to speak. */
	if (command == nullptr || systemd_command_watchdog(command) == 0 ||
	    systemd->core->tally[FACT_UP] == 0) {
		tell(systemd, "WATCHDOG=1");
	}
}

static void start_watchdog(struct systemd *systemd) {
	usec_t period = watchdog_period();
	if (period > 0) {
		ev_timer_init(&systemd->watchdog, on_watchdog, 0,
		              (double)period / USEC_PER_SEC / 2);
		ev_timer_start(systemd->loop, &systemd->watchdog);
	}
}

void systemd_begin(struct systemd *systemd, struct ev_loop *loop, const struct core *core) {
	const char *name = getenv("NOTIFY_SOCKET");
	*systemd = (struct systemd){.loop = loop};
	if (wrapped(core) != nullptr) {
		kill_mode_watch(wrapped(core));
	}
	if (name == nullptr || name[0] == '\0') {
		return;
	}
	if (unix_name_init(&systemd->name, name) < 0 ||
	    (systemd->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) < 0) {
		unix_name_finish(&systemd->name);
		return;
	}
	systemd->core = core;
	ev_init(&systemd->retry, on_retry);
	ev_timer_init(&systemd->extend, on_extend, EXTEND_EVERY_S, EXTEND_EVERY_S);
	start_watchdog(systemd);
}

void systemd_reloading(struct systemd *systemd) {
	if (systemd->core != nullptr && systemd->ready && !systemd->stopping) {
		tell(systemd, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now());
		systemd->ready = false;
	}
}

int systemd_exit_code(const struct core *core, int code) {
	if (getenv("LASTCALL_UNIT") == nullptr) {
		return code;
	}
	if (core->record.ended_itself) {
		return code == RESULT_USAGE ? RESULT_FAILED : code;
	}
	return code == RESULT_KILLED ? RESULT_OK : code;
}

void systemd_pass_on(struct systemd *systemd, const struct service_config *config,
                     const struct message *message) {
	if (systemd->core == nullptr || !systemd_hears_command(config)) {
		return;
	}
	if (message->reloading) {
		systemd->command_ready = false;
		systemd_reloading(systemd);
	}
	systemd->command_ready |= message->ready;
	if (message->extend_us > 0 && !systemd->stopping) {
		tell(systemd, "EXTEND_TIMEOUT_USEC=%" PRId64, message->extend_us);
	}
	if (systemd_command_watchdog(config) > 0 && message->watchdog_us > 0) {
		tell(systemd, "WATCHDOG_USEC=%" PRId64, message->watchdog_us);
	}
	if (systemd_command_watchdog(config) > 0 && message->watchdog) {
		tell(systemd, "WATCHDOG=1");
	}
}

/* One that waits for a neighbour does not count: the neighbour does, unless it has failed. */
static bool on_first_start(const struct slot *slot) {
	enum state state = slot_state(slot);
	return slot->record->failures == 0 && slot->config->shared->schedule == nullptr &&
	       (state == STATE_STARTING ||
	        (state == STATE_WAITING && slot_blocker(slot) == nullptr));
}

/* The search goes on from where it last stopped, so a whole start costs one pass, not one a turn.
 */
static bool find_first_start(struct systemd *systemd) {
	const struct core *core = systemd->core;
	for (; systemd->awaited_service < core->service_count; systemd->awaited_service++) {
		const struct service *service = core->ordered[systemd->awaited_service];
		for (; systemd->awaited_slot < service->slot_count; systemd->awaited_slot++) {
			if (on_first_start(service->slots[systemd->awaited_slot])) {
				return true;
			}
		}
		systemd->awaited_slot = 0;
	}
	systemd->awaited_service = 0;
	return false;
}

static bool is_ready(struct systemd *systemd) {
	const struct core *core = systemd->core;
	const struct service_config *command = wrapped(core);
	if (command != nullptr) {
		return command_reports_ready(command) ? systemd->command_ready
		                                      : core->tally[FACT_UP] > 0;
	}
	/* The second search covers what the first one did not go back to. */
	bool found = find_first_start(systemd);
	return !found && !find_first_start(systemd);
}

static bool in_trouble(const struct service *service) {
	bool trouble = service->tally[FACT_BACKOFF] + service->tally[FACT_FAILED] > 0;
	for (size_t i = 0; !trouble && service->tally[FACT_PENDING] > 0 && i < service->slot_count;
	     i++) {
		trouble = service->slots[i]->record->failures > 0;
	}
	return trouble && !service->removed;
}

static void describe_services(struct systemd *systemd, struct buf *status) {
	const struct core *core = systemd->core;
	const unsigned *tally = core->tally;
	buf_printf(status, "%u ready, %u starting, %u failed", tally[FACT_UP],
	           tally[FACT_PENDING] + tally[FACT_BACKOFF], tally[FACT_FAILED]);
	bool look = systemd->troubled || tally[FACT_BACKOFF] + tally[FACT_FAILED] > 0;
	systemd->troubled = false;
	for (size_t i = 0; look && i < core->service_count; i++) {
		if (!in_trouble(core->services[i])) {
			continue;
		}
		if (status->length > STATUS_BYTES) {
			buf_add_text(status, " and more");
			return;
		}
		buf_printf(status, "%s%s", systemd->troubled ? ", " : "; in trouble: ",
		           core->services[i]->config->name);
		systemd->troubled = true;
	}
}

/* A wrapped command speaks for itself if it has said anything. */
static const char *own_status(const struct core *core) {
	if (wrapped(core) == nullptr) {
		return nullptr;
	}
	const struct slot *slot = core->services[0]->slots[0];
	const struct instance *instance = slot->instances[slot->record->current];
	return instance != nullptr ? instance->status : nullptr;
}

static void update_status(struct systemd *systemd, bool stopping) {
	const char *own = own_status(systemd->core);
	[[gnu::cleanup(buf_finish)]] struct buf status = {};
	if (stopping) {
		buf_printf(&status, "Shutting down: %u left", systemd->core->tally[FACT_ALIVE]);
	} else if (own != nullptr) {
		buf_add_text(&status, own);
	} else {
		describe_services(systemd, &status);
	}
	uint64_t hash = hash_text(buf_text(&status));
	if (hash != systemd->status_hash && tell(systemd, "STATUS=%s", buf_text(&status))) {
		systemd->status_hash = hash;
	}
}

void systemd_update(struct systemd *systemd) {
	const struct core *core = systemd->core;
	if (core == nullptr) {
		return;
	}
	bool stopping = core->record.shutting_down && !core->start_anew;
	update_status(systemd, stopping);
	/* systemd takes a clean exit before READY for a failure, and would restart us. */
	if (stopping && !systemd->ready && !systemd->stopping && wrapped(core) == nullptr &&
	    core->record.exit_code == 0) {
		systemd->ready = tell(systemd, "READY=1");
	}
	if (stopping && !systemd->stopping && tell(systemd, "STOPPING=1")) {
		systemd->stopping = true;
		extend(systemd);
		ev_now_update(systemd->loop);
		ev_timer_start(systemd->loop, &systemd->extend);
	}
	if (!core->record.shutting_down && !systemd->ready && is_ready(systemd)) {
		systemd->ready = tell(systemd, "READY=1");
	}
}
