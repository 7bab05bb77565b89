#include "supervisor/systemd.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/loop.h"
#include "supervisor/loop.h"

constexpr double EXTEND_EVERY_S = 1.0;
/* Beyond the last deadline: time to give up on a process, and to write the last lines. */
constexpr usec_t EXTEND_MARGIN_US = ABANDON_AFTER_US + FLUSH_WAIT_US;
constexpr usec_t RETRY_US = 100 * USEC_PER_MS;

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

static void on_watchdog(struct ev_loop *loop, ev_timer *timer, int events) {
	tell(CONTAINER_OF(timer, struct systemd, watchdog), "WATCHDOG=1");
}

static void extend(struct systemd *systemd) {
	const struct core *core = systemd->core;
	usec_t now = clock_now();
	usec_t last = now;
	for (size_t i = 0; i < core->service_count; i++) {
		for (size_t at = 0; at < (size_t)2 * core->services[i]->slot_count; at++) {
			usec_t deadline = core->services[i]
			                          ->slots[at / 2]
			                          ->record.instances[at % 2]
			                          .deadline_us;
			last = deadline > last ? deadline : last;
		}
	}
	tell(systemd, "EXTEND_TIMEOUT_USEC=%" PRId64, last - now + EXTEND_MARGIN_US);
}

static void on_extend(struct ev_loop *loop, ev_timer *timer, int events) {
	extend(CONTAINER_OF(timer, struct systemd, extend));
}

static void start_watchdog(struct systemd *systemd) {
	const char *period = getenv("WATCHDOG_USEC");
	const char *pid = getenv("WATCHDOG_PID");
	int64_t number = 0;
	struct error ignored;
	if ((pid == nullptr || parse_number(pid, getpid(), getpid(), &number, &ignored) == 0) &&
	    period != nullptr &&
	    parse_number(period, USEC_PER_MS, DURATION_MAX, &number, &ignored) == 0) {
		ev_timer_init(&systemd->watchdog, on_watchdog, 0,
		              (double)number / USEC_PER_SEC / 2);
		ev_timer_start(systemd->loop, &systemd->watchdog);
	}
}

void systemd_begin(struct systemd *systemd, struct ev_loop *loop, const struct core *core) {
	const char *name = getenv("NOTIFY_SOCKET");
	*systemd = (struct systemd){.loop = loop};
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

void systemd_end(struct systemd *systemd) {
	if (systemd->core != nullptr) {
		ev_timer_stop(systemd->loop, &systemd->watchdog);
		ev_timer_stop(systemd->loop, &systemd->extend);
		ev_timer_stop(systemd->loop, &systemd->retry);
		fd_close(&systemd->socket);
		unix_name_finish(&systemd->name);
		systemd->core = nullptr;
	}
}

void systemd_reloading(struct systemd *systemd) {
	if (systemd->core != nullptr && systemd->ready && !systemd->stopping) {
		tell(systemd, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now());
		systemd->ready = false;
	}
}

/* A wrapped command speaks for itself if it has said anything. */
static const char *own_status(const struct core *core) {
	if (core->config->path != nullptr || core->service_count == 0) {
		return nullptr;
	}
	const struct slot *slot = core->services[0]->slots[0];
	const struct instance *instance = slot->instances[slot->record.current];
	return instance != nullptr ? instance->status : nullptr;
}

static void update_status(struct systemd *systemd, bool stopping) {
	const unsigned *tally = systemd->core->tally;
	const char *own = own_status(systemd->core);
	struct error status;
	if (stopping) {
		error_set(&status, 0, "Shutting down: %u left", tally[FACT_ALIVE]);
	} else if (own != nullptr) {
		error_set(&status, 0, "%s", own);
	} else {
		error_set(&status, 0, "%u ready, %u starting, %u failed", tally[FACT_UP],
		          tally[FACT_PENDING] + tally[FACT_BACKOFF], tally[FACT_FAILED]);
	}
	uint64_t hash = hash_text(status.text);
	if (hash != systemd->status_hash && tell(systemd, "STATUS=%s", status.text)) {
		systemd->status_hash = hash;
	}
}

void systemd_update(struct systemd *systemd) {
	const struct core *core = systemd->core;
	if (core == nullptr) {
		return;
	}
	const unsigned *tally = core->tally;
	bool stopping = core->record.shutting_down && !core->start_anew;
	if (stopping && !systemd->stopping && tell(systemd, "STOPPING=1")) {
		systemd->stopping = true;
		extend(systemd);
		ev_now_update(systemd->loop);
		ev_timer_start(systemd->loop, &systemd->extend);
	}
	unsigned unsettled = tally[FACT_PENDING] + tally[FACT_BACKOFF] + tally[FACT_QUEUED] +
	                     tally[FACT_UPGRADING];
	if (!core->record.shutting_down && !systemd->ready && unsettled == 0) {
		systemd->ready = tell(systemd, "READY=1");
	}
	update_status(systemd, stopping);
}
