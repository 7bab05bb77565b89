/* The `status` command. A row calls no printf, which would cost more than all the rest. */
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "control/describe.h"
#include "control/session.h"
#include "control/status_json.h"
#include "control/usage.h"
#include "os/clock.h"

constexpr int STATE_WIDTH = 8;
constexpr int PID_WIDTH = 9;
constexpr int UPTIME_WIDTH = 8;
constexpr int RESTARTS_WIDTH = 10;
constexpr int MEMORY_WIDTH = 8;
constexpr int CPU_WIDTH = 8;
constexpr int GAP = 2;

struct listing {
	struct buf text;
	usec_t now_us;
	size_t row_count, name_width;
	bool color, usage;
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
	return slot->service->config->instances > 1 || slot->record->index > 0;
}

/* In characters, so that names with accents align. */
static size_t label_width(const struct slot *slot) {
	size_t width = numbered(slot) ? 1 + digit_count(slot->record->index) : 0;
	for (const char *c = slot->service->config->name; *c != '\0'; c++) {
		width += (*c & 0xc0) != 0x80;
	}
	return width;
}

static const char *uptime_text(struct listing *listing, const struct instance *instance) {
	usec_t uptime_us = uptime_of(instance, listing->now_us);
	uptime_us -= uptime_us % (uptime_us < USEC_PER_SEC ? USEC_PER_MS : 100 * USEC_PER_MS);
	if (uptime_us != listing->shown_uptime_us) {
		listing->shown_uptime_us = uptime_us;
		listing->uptime = format_elapsed(uptime_us);
	}
	return listing->uptime.text;
}

static void add_usage(struct buf *text, const struct instance *instance) {
	struct usage usage;
	if (instance == nullptr || !host_usage(instance, &usage)) {
		add_right(text, "-", MEMORY_WIDTH);
		add_right(text, "-", CPU_WIDTH);
		return;
	}
	double amount = (double)usage.memory_bytes / 1024;
	const char *unit = "KMGTPE";
	for (; amount >= 999.5; unit++) {
		amount /= 1024;
	}
	buf_printf(text, "%*.*f%c", MEMORY_WIDTH - 1, amount < 99.95 && *unit != 'K', amount,
	           *unit);
	add_right(text, format_elapsed(usage.cpu_us).text, CPU_WIDTH);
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
		buf_add_number(text, slot->record->index);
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
	add_right_number(text, slot->record->restarts, RESTARTS_WIDTH);
	if (listing->usage) {
		add_usage(text, instance);
	}

	add_spaces(text, GAP);
	size_t detail_at = text->length;
	describe_detail(text, slot, instance, listing->now_us);
	if (text->length == detail_at && !text->failed) {
		text->length -= GAP;
	}
	buf_add_char(text, '\n');
}

static void add_json_row(struct listing *listing, const struct slot *slot,
                         const struct instance *instance) {
	buf_add_text(&listing->text, listing->row_count++ > 0 ? ", " : "");
	status_add_json(&listing->text, slot, instance, listing->now_us, listing->usage);
}

/* A row for each instance, the older first, or one for a slot that has none. */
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
	bool well = state == STATE_READY || state == STATE_DONE ||
	            (state == STATE_SCHEDULED && slot->record->outcome != OUTCOME_FAILED);
	if (listing->unready == nullptr && !slot->record->retired && !well) {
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
	buf_printf(&listing->text, "%s%-*s%-*s%*s%*s%*s%s  DETAIL%s\n",
	           listing->color ? "\033[1m" : "", (int)listing->name_width + GAP, "NAME",
	           STATE_WIDTH, "STATE", PID_WIDTH, "PID", UPTIME_WIDTH, "UPTIME", RESTARTS_WIDTH,
	           "RESTARTS", listing->usage ? "  MEMORY     CPU" : "",
	           listing->color ? "\033[0m" : "");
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
		.usage = session_has(session, OPTION_USAGE),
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
		session_fail(session, RESULT_WRONG_STATE, "%s %s", slot_label(listing.unready).text,
		             slot_state(listing.unready) == STATE_SCHEDULED ? "failed its last run"
		                                                            : "is not ready");
	} else {
		session_ok(session);
	}
}
