/* Where the core's events go: to alarms, subscribers, the history, and thinned out to the log. */
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "control/server.h"
#include "log/format.h"
#include "log/log.h"
#include "os/clock.h"
#include "os/loop.h"
#include "supervisor/alarm.h"
#include "supervisor/logging.h"
#include "supervisor/recycle.h"
#include "supervisor/supervisor.h"

/* A service that keeps ending is reported this often, and then at every doubling of the count. */
constexpr unsigned ENDINGS_IN_FULL = 4;
/* A run this long is reported as the end of that. */
constexpr usec_t RECOVERED_US = 10 * USEC_PER_SEC;
constexpr size_t LAST_OUTPUT_MAX = 200;

static ev_timer recovery_check;

/* Returns when to look at the slot again. */
static usec_t check_recovery(struct supervisor *supervisor, struct slot *slot) {
	const struct instance *instance = slot->instances[slot->record->current];
	if (slot->host_noise < ENDINGS_IN_FULL || instance == nullptr ||
	    instance_state(instance) != STATE_READY) {
		return USEC_NEVER;
	}
	if (instance->record->started_us + RECOVERED_US > clock_now()) {
		return instance->record->started_us + RECOVERED_US;
	}
	struct note note = note_for(slot, LOG_INFO);
	logger_say(supervisor->logger, &note,
	           "%s (pid %d) ready: it has stayed up for %s, after ending %u times",
	           slot_label(slot).text, instance->pid, format_duration(RECOVERED_US).text,
	           slot->host_noise);
	slot->host_noise = 0;
	return USEC_NEVER;
}

static void on_recovery_check(struct ev_loop *loop, ev_timer *timer, int events) {
	struct supervisor *supervisor = timer->data;
	usec_t next = USEC_NEVER;
	for (size_t i = 0; i < supervisor->core.service_count; i++) {
		const struct service *service = supervisor->core.services[i];
		for (size_t at = 0; at < service->slot_count; at++) {
			next = usec_min(next, check_recovery(supervisor, service->slots[at]));
		}
	}
	if (next != USEC_NEVER) {
		usec_t wait_us = next - clock_now();
		timer_set(loop, timer, wait_us > USEC_PER_SEC ? wait_us : USEC_PER_SEC);
	}
}

static void await_recovery(struct supervisor *supervisor) {
	if (!ev_is_active(&recovery_check)) {
		ev_init(&recovery_check, on_recovery_check);
		recovery_check.data = supervisor;
		timer_set(supervisor->loop, &recovery_check, RECOVERED_US);
	}
}

/* Whether it is an ending after which the slot starts again, or a skipped run of a job. */
static bool may_recur(const struct event *event) {
	const struct slot_record *record = event->slot->record;
	bool skipped = record->scheduled && event->weight == WEIGHT_TROUBLE &&
	               event->failure == FAILURE_NONE;
	return event->instance == nullptr && !event->deploy &&
	       (record->retry_at_us != 0 || skipped);
}

/* Counts what recurs, and says whether this event is left out of the log. */
static bool repetitive(struct supervisor *supervisor, const struct event *event) {
	struct slot *slot = event->slot;
	if (may_recur(event)) {
		unsigned count =
			slot->host_noise < UINT16_MAX ? slot->host_noise + 1U : UINT16_MAX / 2;
		slot->host_noise = (uint16_t)count;
		return count > ENDINGS_IN_FULL && (count & (count - 1)) != 0;
	}
	if (event->instance == nullptr || slot->record->stop_reason != STOP_NONE ||
	    slot->record->upgrade != UPGRADE_NONE) {
		slot->host_noise = 0;
	}
	if (slot->host_noise < ENDINGS_IN_FULL || slot->record->scheduled) {
		return false;
	}
	if (event->state == STATE_READY) {
		await_recovery(supervisor);
	}
	return true;
}

/* A quiet supervisor says only what the command's own status cannot. */
static bool adds_to_exit_status(const struct event *event) {
	bool plain_exit =
		strcmp(event->reason, exit_describe(event->slot->record->last_exit).text) == 0;
	return event->weight == WEIGHT_TROUBLE && !plain_exit;
}

static bool is_about_service(const struct event *event) {
	return event->deploy && event->instance == nullptr;
}

static void write_line(struct supervisor *supervisor, const struct event *event) {
	const struct slot *slot = event->slot;
	int pid = event->instance != nullptr ? event->instance->pid : 0;
	char which[48] = "";
	if (event->role != nullptr) {
		snprintf(which, sizeof(which),
		         pid > 0 ? " (%s instance, pid %d)" : " (%s instance)", event->role, pid);
	} else if (pid > 0) {
		snprintf(which, sizeof(which), " (pid %d)", pid);
	}
	char count[80] = "";
	if (may_recur(event) && slot->host_noise >= ENDINGS_IN_FULL) {
		snprintf(count, sizeof(count),
		         " (%u times now; the next report comes at twice that)", slot->host_noise);
	}
	int priority = event->failure != FAILURE_NONE && event->failure != FAILURE_DEADLINE
	                       ? LOG_ERR
	               : event->weight == WEIGHT_TROUBLE ? LOG_WARNING
	                                                 : LOG_INFO;
	struct note note = note_for(slot, priority);
	struct label label = slot_label(slot);
	logger_say(supervisor->logger, &note, "%s%s%s%s: %s%s",
	           is_about_service(event) ? slot->service->config->name : label.text, which,
	           event->deploy ? "" : " ", event->deploy ? "" : state_name(event->state),
	           event->reason, count);
}

static void remove_colours(struct buf *text) {
	size_t kept = 0;
	for (size_t at = 0; at < text->length; at++) {
		if (text->data[at] == '\033' && text->data[at + 1] == '[') {
			at += 2 + strspn(text->data + at + 2, "0123456789;?");
		} else {
			text->data[kept++] = text->data[at];
		}
	}
	text->length = kept;
}

/* The start of the last line that is not blank, which often names the cause of a crash. */
static const char *last_words(const struct event *event, struct buf *output) {
	if (event->culprit != nullptr) {
		host_last_output(event->culprit, output);
	}
	remove_colours(output);
	size_t end = output->length;
	while (end > 0 && (unsigned char)output->data[end - 1] <= ' ') {
		end--;
	}
	if (end == 0) {
		return nullptr;
	}
	size_t start = whole_lines(output->data, end);
	if (end - start > LAST_OUTPUT_MAX) {
		for (end = start + LAST_OUTPUT_MAX;
		     end > start && (output->data[end] & 0xc0) == 0x80;) {
			end--;
		}
	}
	output->data[end] = '\0';
	return output->data + start;
}

static void write_history(struct supervisor *supervisor, const struct event *event) {
	struct history_entry entry =
		history_entry_for(event->slot, event->instance,
	                          event->deploy ? HISTORY_DEPLOY : HISTORY_STATE, event->reason);
	entry.state = event->deploy ? nullptr : state_name(event->state);
	entry.role = event->role;
	entry.failure = event->failure != FAILURE_NONE ? failure_name(event->failure) : nullptr;
	if (is_about_service(event)) {
		entry.instance = -1;
		entry.numbered = false;
		entry.generation = 0;
	}
	[[gnu::cleanup(buf_finish)]] struct buf output = {0};
	bool blamed = event->culprit != nullptr && event->culprit->blamed;
	if ((event->weight == WEIGHT_TROUBLE || blamed) && !event->deploy) {
		entry.output = last_words(event, &output);
	}
	log_to_history(supervisor, &entry);
}

void host_event(const struct event *event) {
	struct supervisor *supervisor = event->slot->service->core->host;
	alarm_note_event(event);
	recycle_watch(event->slot);
	if (supervisor->control != nullptr) {
		control_publish(supervisor->control, event);
	}
	if (event->weight > WEIGHT_DETAIL || event->state == STATE_STARTING) {
		write_history(supervisor, event);
	}
	if (!repetitive(supervisor, event) && event->weight > WEIGHT_DETAIL &&
	    (!supervisor->mode.quiet || adds_to_exit_status(event))) {
		write_line(supervisor, event);
	}
}

void host_shutting_down(struct core *core, const char *reason) {
	struct supervisor *supervisor = core->host;
	if (supervisor->mode.quiet) {
		return;
	}
	if (supervisor->signals.cause != 0) {
		log_supervisor(supervisor, LOG_INFO, "shutting down: got SIG%s%s",
		               format_signal(supervisor->signals.cause).text,
		               supervisor->signals.cause == SIGINT ? "; another kills everything"
		                                                   : "");
	} else {
		log_supervisor(supervisor, LOG_INFO, "shutting down: %s", reason);
	}
}
