/*
 * Each kind of failure of each service has its own alarm, so a crash loop hides no revert. The
 * first few failures raise it at once. Later ones are held for a pause that doubles, and then the
 * latest of them raises it, with their number.
 */
#include "supervisor/alarm.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "os/clock.h"
#include "os/loop.h"
#include "supervisor/alarm_command.h"
#include "supervisor/logging.h"
#include "supervisor/supervisor.h"

constexpr usec_t TIME_LIMIT_US = 30 * USEC_PER_SEC;
constexpr usec_t TIME_LIMIT_AT_EXIT_US = 5 * USEC_PER_SEC;
constexpr unsigned RAISED_AT_ONCE = 3;
constexpr usec_t PAUSE_FIRST_US = 60 * USEC_PER_SEC;
constexpr usec_t PAUSE_LONGEST_US = 3600 * USEC_PER_SEC;
/* A failure after this long with none is news again. */
constexpr usec_t QUIET_US = 600 * USEC_PER_SEC;
constexpr size_t RUNNING_MAX = 16;
/* Of the service's output, the end is kept. */
constexpr size_t OUTPUT_BYTES_MAX = 4096;

struct alarm {
	struct supervisor *supervisor;
	const char *service;
	struct alarm_facts facts; /* of the latest failure; `count` is 0 once it has been told */
	unsigned raised;          /* since the last quiet time */
	usec_t failed_us, pause_us;
	ev_timer pause;
	struct list turn; /* while it waits for one of those that run to end */
};

struct alarm_process {
	struct helper helper;
	struct list link;
	const struct alarm *alarm;
	unsigned instance;
};

static void *alarms; /* a tsearch tree, by service and kind */
static struct list waiting = {&waiting, &waiting}, running = {&running, &running};
static size_t running_count;
static usec_t exit_at_us = USEC_NEVER;

static void start_waiting(void);

/* nullptr if a reload has removed the service. */
static const struct slot *slot_of(const struct alarm *alarm, unsigned index) {
	const struct service *service = core_find(&alarm->supervisor->core, alarm->service);
	if (service == nullptr || service->slot_count == 0) {
		return nullptr;
	}
	return service->slots[index < service->slot_count ? index : 0];
}

static void on_ended(void *data, enum helper_outcome outcome, const char *why) {
	struct alarm_process *process = data;
	const struct slot *slot = slot_of(process->alarm, process->instance);
	if (outcome != HELPER_SUCCEEDED && slot != nullptr) {
		log_about_slot(slot, "on_failure %s%s",
		               outcome == HELPER_NOT_STARTED ? "could not start: " : "", why);
	}
	list_remove(&process->link);
	running_count--;
	free(process);
	start_waiting();
}

/* `slot` is nullptr if a reload has removed it since it failed. */
static void start(struct alarm *alarm, const struct slot *slot) {
	struct alarm_process *process =
		slot != nullptr && slot->service->config->shared->on_failure != nullptr
			? malloc(sizeof(*process))
			: nullptr;
	if (process != nullptr) {
		process->alarm = alarm;
		process->instance = slot->record->index;
		helper_init(&process->helper, alarm->supervisor, on_ended, process);
		list_append(&running, &process->link);
		running_count++;
		alarm_command_start(&process->helper, slot, &alarm->facts,
		                    usec_min(TIME_LIMIT_US, exit_at_us - clock_now()));
	}
	alarm->facts.count = 0;
	buf_finish(&alarm->facts.message);
	buf_finish(&alarm->facts.output);
}

static void start_waiting(void) {
	/* An alarm that cannot start ends at once, and comes back here. */
	static bool starting;
	if (starting) {
		return;
	}
	starting = true;
	while (running_count < RUNNING_MAX && !list_empty(&waiting) && clock_now() < exit_at_us) {
		struct alarm *alarm = CONTAINER_OF(list_shift(&waiting), struct alarm, turn);
		start(alarm, slot_of(alarm, alarm->facts.instance));
	}
	starting = false;
}

/* `slot` is nullptr unless it has failed just now. */
static void raise_alarm(struct alarm *alarm, const struct slot *slot) {
	if (++alarm->raised >= RAISED_AT_ONCE) {
		timer_set(alarm->supervisor->loop, &alarm->pause, alarm->pause_us);
		alarm->pause_us = usec_min(2 * alarm->pause_us, PAUSE_LONGEST_US);
	}
	if (slot != nullptr && running_count < RUNNING_MAX) {
		start(alarm, slot);
	} else {
		list_append(&waiting, &alarm->turn);
		start_waiting();
	}
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events) {
	struct alarm *alarm = CONTAINER_OF(timer, struct alarm, pause);
	if (alarm->facts.count > 0 && !list_linked(&alarm->turn)) {
		raise_alarm(alarm, nullptr);
	}
}

static int compare_alarms(const void *left, const void *right) {
	const struct alarm *a = left, *b = right;
	return strcmp(a->service, b->service) ?: (int)a->facts.failure - (int)b->facts.failure;
}

/* nullptr without memory. */
static struct alarm *alarm_of(const struct event *event) {
	struct alarm key = {.supervisor = event->slot->service->core->host,
	                    .service = event->slot->service->config->name,
	                    .facts.failure = event->failure};
	struct alarm *const *found = tfind(&key, &alarms, compare_alarms);
	if (found != nullptr) {
		return *found;
	}
	size_t name_size = strlen(key.service) + 1;
	struct alarm *alarm = malloc(sizeof(*alarm) + name_size);
	if (alarm == nullptr) {
		return nullptr;
	}
	*alarm = key;
	alarm->service = memcpy(alarm + 1, key.service, name_size);
	ev_init(&alarm->pause, on_pause_over);
	if (tsearch(alarm, &alarms, compare_alarms) == nullptr) {
		free(alarm);
		return nullptr;
	}
	return alarm;
}

/* The end of the output, from the start of a character, with no newline after it and no NUL in it.
 */
static void take_output(struct buf *output, const struct event *event) {
	buf_clear(output);
	if (event->culprit != nullptr) {
		host_last_output(event->culprit, output);
	} else if (event->output != nullptr) {
		buf_add_text(output, event->output);
	}
	size_t cut = output->length > OUTPUT_BYTES_MAX ? output->length - OUTPUT_BYTES_MAX : 0;
	while (cut > 0 && cut < output->length && (output->data[cut] & 0xc0) == 0x80) {
		cut++;
	}
	buf_consume(output, cut);
	for (size_t i = 0; i < output->length; i++) {
		output->data[i] = output->data[i] != '\0' ? output->data[i] : ' ';
	}
	while (output->length > 0 && output->data[output->length - 1] == '\n') {
		output->data[--output->length] = '\0';
	}
}

void alarm_note_event(const struct event *event) {
	if (event->failure == FAILURE_NONE ||
	    event->slot->service->config->shared->on_failure == nullptr) {
		return;
	}
	struct alarm *alarm = alarm_of(event);
	if (alarm == nullptr) {
		return;
	}
	struct alarm_facts *facts = &alarm->facts;
	facts->count++;
	facts->instance = event->slot->record->index;
	facts->exit = event->exit;
	buf_clear(&facts->message);
	buf_add_text(&facts->message, event->reason);
	take_output(&facts->output, event);

	usec_t now_us = clock_now();
	if (alarm->raised == 0 || now_us - alarm->failed_us > QUIET_US) {
		alarm->raised = 0;
		alarm->pause_us = PAUSE_FIRST_US;
		ev_timer_stop(alarm->supervisor->loop, &alarm->pause);
	}
	alarm->failed_us = now_us;
	if (!ev_is_active(&alarm->pause) && !list_linked(&alarm->turn)) {
		raise_alarm(alarm, event->slot);
	}
}

static void release_held(const void *node, VISIT visit, int depth) {
	struct alarm *alarm = *(struct alarm *const *)node;
	if (alarm->facts.count > 0 && !list_linked(&alarm->turn)) {
		list_append(&waiting, &alarm->turn);
	}
}

static void shorten_time_limit(struct helper *helper) {
	struct ev_loop *loop = helper->supervisor->loop;
	if (ev_timer_remaining(loop, &helper->timeout) * USEC_PER_SEC > TIME_LIMIT_AT_EXIT_US) {
		helper->limit_us = TIME_LIMIT_AT_EXIT_US;
		timer_set(loop, &helper->timeout, TIME_LIMIT_AT_EXIT_US);
	}
}

/* A failure that is still held may be the very one that ends the supervisor. */
bool alarms_finishing(void) {
	if (exit_at_us == USEC_NEVER && alarms != nullptr) {
		exit_at_us = clock_now() + TIME_LIMIT_AT_EXIT_US;
		list_for_each (link, &running) {
			shorten_time_limit(&CONTAINER_OF(link, struct alarm_process, link)->helper);
		}
		twalk(alarms, release_held);
		start_waiting();
	}
	return running_count > 0;
}
