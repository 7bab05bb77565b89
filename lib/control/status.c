/* The `status` command. A row calls no printf, which would cost more than all the rest. */
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "control/describe.h"
#include "control/session.h"
#include "os/clock.h"

constexpr int STATE_WIDTH = 8;
constexpr int PID_WIDTH = 9;
constexpr int UPTIME_WIDTH = 8;
constexpr int RESTARTS_WIDTH = 10;
constexpr int GAP = 2;

struct listing {
	struct buf text;
	usec_t now_us;
	size_t row_count, name_width;
	bool color;
	void (*add_row)(struct listing *listing, const struct slot *slot,
	                const struct instance *instance);
	const struct slot *unready;
	/* Services that started together show the same uptime. */
	usec_t shown_uptime_us;
	struct short_text uptime;
};

static void add_spaces(struct buf *text, size_t count) {
	char *room = buf_reserve(text, count);
	if (room != nullptr) {
		memset(room, ' ', count);
		buf_commit(text, count);
	}
}

static size_t digit_count(uint64_t number) {
	size_t count = 1;
	while ((number /= 10) > 0) {
		count++;
	}
	return count;
}

static void add_right(struct buf *text, const char *cell, size_t width) {
	size_t length = strlen(cell);
	add_spaces(text, length < width ? width - length : 1);
	buf_add(text, cell, length);
}

static void add_right_number(struct buf *text, uint32_t number, size_t width) {
	size_t length = digit_count(number);
	add_spaces(text, length < width ? width - length : 1);
	buf_add_number(text, number);
}

static bool numbered(const struct slot *slot) {
	return slot->service->config->instances > 1 || slot->record.index > 0;
}

/* In characters, so that names with accents align. */
static size_t label_width(const struct slot *slot) {
	size_t width = numbered(slot) ? 1 + digit_count(slot->record.index) : 0;
	for (const char *c = slot->service->config->name; *c != '\0'; c++) {
		width += (*c & 0xc0) != 0x80;
	}
	return width;
}

static usec_t uptime_of(const struct listing *listing, const struct instance *instance) {
	usec_t started_us = instance->record->started_us;
	return listing->now_us > started_us ? listing->now_us - started_us : 0;
}

static const char *uptime_text(struct listing *listing, const struct instance *instance) {
	usec_t uptime_us = uptime_of(listing, instance);
	uptime_us -= uptime_us % (uptime_us < USEC_PER_SEC ? USEC_PER_MS : 100 * USEC_PER_MS);
	if (uptime_us != listing->shown_uptime_us) {
		listing->shown_uptime_us = uptime_us;
		listing->uptime = format_elapsed(uptime_us);
	}
	return listing->uptime.text;
}

static enum state row_state(const struct slot *slot, const struct instance *instance) {
	return instance != nullptr ? instance_state(instance) : slot_state(slot);
}

static void measure_row(struct listing *listing, const struct slot *slot,
                        const struct instance *instance) {
	size_t width = label_width(slot);
	listing->name_width = width > listing->name_width ? width : listing->name_width;
}

static void add_text_row(struct listing *listing, const struct slot *slot,
                         const struct instance *instance) {
	struct buf *text = &listing->text;
	buf_add_text(text, slot->service->config->name);
	if (numbered(slot)) {
		buf_add_char(text, ':');
		buf_add_number(text, slot->record.index);
	}
	add_spaces(text, listing->name_width - label_width(slot) + GAP);
	enum state state = row_state(slot, instance);
	describe_state(text, state, listing->color);
	size_t pid_width = PID_WIDTH + STATE_WIDTH - strlen(state_name(state));
	if (instance != nullptr && instance->pid > 0) {
		add_right_number(text, (uint32_t)instance->pid, pid_width);
	} else {
		add_right(text, "-", pid_width);
	}
	add_right(text, instance != nullptr ? uptime_text(listing, instance) : "-", UPTIME_WIDTH);
	add_right_number(text, slot->record.restarts, RESTARTS_WIDTH);

	add_spaces(text, GAP);
	size_t detail_at = text->length;
	describe_detail(text, slot, instance, listing->now_us);
	if (text->length == detail_at && !text->failed) {
		text->length -= GAP;
	}
	buf_add_char(text, '\n');
}

static void add_member(struct buf *json, const char *opening, const char *value) {
	if (value != nullptr) {
		buf_add_text(json, opening);
		buf_add_json(json, value, strlen(value));
	}
}

static void add_json_exit(struct buf *json, struct exit_status exit) {
	if (exit.kind == EXIT_KIND_NONE) {
		buf_add_text(json, "null");
		return;
	}
	buf_add_text(json, "{\"code\": ");
	if (exit.kind == EXIT_KIND_CODE) {
		buf_add_number(json, exit.value);
	} else {
		buf_add_text(json, "null");
	}
	if (exit.kind == EXIT_KIND_SIGNAL) {
		add_member(json, ", \"signal\": ", format_signal(exit.value).text);
	} else {
		buf_add_text(json, ", \"signal\": null");
	}
	buf_add_text(json, exit.killed ? ", \"killed\": true}" : ", \"killed\": false}");
}

/* These members appear only where they apply. */
static void add_json_detail(struct listing *listing, const struct slot *slot,
                            const struct instance *instance) {
	struct buf *json = &listing->text;
	const struct service *blocker = slot_blocker(slot);
	add_member(json, ", \"status\": ", instance != nullptr ? instance->status : nullptr);
	add_member(json, ", \"reason\": ", failure_of(slot, instance));
	add_member(json,
	           ", \"waiting_for\": ", blocker != nullptr ? blocker->config->name : nullptr);
	if (instance != nullptr && instance_step(instance) > 0) {
		buf_add_text(json, ", \"step\": ");
		buf_add_number(json, instance_step(instance));
		buf_add_text(json, ", \"connections\": ");
		if (instance->counted) {
			buf_add_number(json, instance->connections);
		} else {
			buf_add_text(json, "null");
		}
	}
	usec_t left_us = time_left(slot, instance, listing->now_us);
	if (left_us != USEC_UNSET) {
		buf_add_text(json, ", \"time_left\": ");
		buf_add_seconds(json, left_us);
	}
}

static void add_json_row(struct listing *listing, const struct slot *slot,
                         const struct instance *instance) {
	struct buf *json = &listing->text;
	buf_add_text(json, listing->row_count++ > 0 ? ", {" : "{");
	describe_identity(json, slot, instance, row_state(slot, instance));
	buf_add_text(json, ", \"uptime\": ");
	if (instance != nullptr) {
		buf_add_seconds(json, uptime_of(listing, instance));
	} else {
		buf_add_text(json, "null");
	}
	buf_add_text(json, ", \"restarts\": ");
	buf_add_number(json, slot->record.restarts);
	buf_add_text(json, ", \"last_exit\": ");
	add_json_exit(json, slot->record.last_exit);
	add_json_detail(listing, slot, instance);
	buf_add_char(json, '}');
}

/* A row for each instance, the older first, or one for the slot at rest. */
static void add_slot(struct listing *listing, const struct slot *slot) {
	const struct instance *first = slot->instances[0];
	const struct instance *second = slot->instances[1];
	if (second != nullptr &&
	    (first == nullptr || second->record->generation < first->record->generation)) {
		second = first;
		first = slot->instances[1];
	}
	listing->add_row(listing, slot, first);
	if (second != nullptr) {
		listing->add_row(listing, slot, second);
	}
	enum state state = slot_state(slot);
	if (listing->unready == nullptr && !slot->record.retired && state != STATE_READY &&
	    state != STATE_DONE) {
		listing->unready = slot;
	}
}

static void add_rows(struct listing *listing, const struct selection *selection) {
	for (size_t i = 0; i < selection->count; i++) {
		const struct target *target = &selection->targets[i];
		for (size_t at = target_first(target); at < target_end(target); at++) {
			if (slot_visible(target->service->slots[at])) {
				add_slot(listing, target->service->slots[at]);
			}
		}
	}
}

static void list_as_text(struct listing *listing, const struct selection *selection) {
	listing->name_width = strlen("NAME");
	listing->add_row = measure_row;
	add_rows(listing, selection);
	buf_printf(&listing->text, "%s%-*s%-*s%*s%*s%*s  DETAIL%s\n",
	           listing->color ? "\033[1m" : "", (int)listing->name_width + GAP, "NAME",
	           STATE_WIDTH, "STATE", PID_WIDTH, "PID", UPTIME_WIDTH, "UPTIME", RESTARTS_WIDTH,
	           "RESTARTS", listing->color ? "\033[0m" : "");
	listing->add_row = add_text_row;
	add_rows(listing, selection);
}

static void list_as_json(struct listing *listing, const struct selection *selection) {
	buf_printf(&listing->text, "{\"pid\": %d, \"services\": [", getpid());
	listing->add_row = add_json_row;
	add_rows(listing, selection);
	buf_add_text(&listing->text, "]}\n");
}

static void list_names(struct listing *listing, const struct selection *selection) {
	for (size_t i = 0; i < selection->count; i++) {
		buf_add_text(&listing->text, selection->targets[i].service->config->name);
		buf_add_char(&listing->text, '\n');
	}
}

void status_answer(struct session *session) {
	[[gnu::cleanup(selection_finish)]] struct selection selection = {0};
	if (!session_select(session, &selection)) {
		return;
	}
	struct listing listing = {
		.now_us = clock_now(),
		.color = session_has(session, OPTION_COLOR),
		.shown_uptime_us = USEC_UNSET,
	};
	if (session_has(session, OPTION_NAMES)) {
		list_names(&listing, &selection);
	} else if (session_has(session, OPTION_JSON)) {
		list_as_json(&listing, &selection);
	} else {
		list_as_text(&listing, &selection);
	}
	session_print(session, CHANNEL_OUT, &listing.text);
	buf_finish(&listing.text);

	bool named = session->invocation.operand_count > 0 || session_has(session, OPTION_ALL);
	if (named && listing.unready != nullptr) {
		session_fail(session, RESULT_WRONG_STATE, "%s is not ready",
		             slot_label(listing.unready).text);
	} else {
		session_ok(session);
	}
}
