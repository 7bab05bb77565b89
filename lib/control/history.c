/* The `history` command, and the entries that say who asked for what. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "control/history_show.h"
#include "control/session.h"
#include "log/history.h"
#include "os/unix.h"

/* A request is noted for each service that it names, so a long one is cut short. */
constexpr size_t WORDS_MAX = 200;

static void add_words(struct buf *words, const struct invocation *invocation) {
	const struct command *command = &commands[invocation->id];
	buf_add_text(words, command->name);
	if (command->operands == OPERANDS_SIGNAL_AND_SERVICES) {
		buf_printf(words, " %s", format_signal(invocation->signal).text);
	}
	for (size_t i = 0; i < invocation->operand_count; i++) {
		if (words->length > WORDS_MAX) {
			buf_printf(words, " and %zu more", invocation->operand_count - i);
			break;
		}
		buf_printf(words, " %s", invocation->operands[i]);
	}
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		if (invocation_has(invocation, id) && (command->options & 1U << id) != 0) {
			buf_printf(words, " --%s%s%.40s", command_options[id].name,
			           command_options[id].value != nullptr ? " " : "",
			           invocation->given[id]);
		}
	}
}

static int compare_names(const void *a, const void *b) {
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Those that it names, and those that it reaches through `needs`. */
static void add_reached(struct buf *names, const struct session *session) {
	for (size_t i = 0; i < session->invocation.operand_count; i++) {
		struct target target;
		struct error ignored;
		if (target_find(session->control->spec.core, session->invocation.operands[i],
		                &target, &ignored) == 0) {
			buf_add(names, &target.service->config->name, sizeof(char *));
		}
	}
	for (size_t i = 0; i < session->request.watch_count; i++) {
		const struct slot *slot = session->request.watches[i].slot;
		if (slot != nullptr) {
			buf_add(names, &slot->service->config->name, sizeof(char *));
		}
	}
}

void history_note_request(struct session *session) {
	if (session->invocation.id == COMMAND_WAIT) {
		return;
	}
	struct history *history = logger_history(session->control->spec.logger);
	[[gnu::cleanup(buf_finish)]] struct buf words = {0};
	add_words(&words, &session->invocation);
	struct ucred client = unix_peer(session->peer.reader.fd);
	struct history_entry entry = history_request(client.uid, client.pid, buf_text(&words));
	if (session->invocation.operand_count == 0) {
		history_add(history, &entry);
		return;
	}
	[[gnu::cleanup(buf_finish)]] struct buf reached = {0};
	add_reached(&reached, session);
	const char **names = (void *)reached.data;
	size_t count = reached.length / sizeof(char *);
	if (count > 1) {
		qsort(names, count, sizeof(char *), compare_names);
	}
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || strcmp(names[i], names[i - 1]) != 0) {
			entry.name = names[i];
			history_add(history, &entry);
		}
	}
}

/* An operand: NAME or NAME:INSTANCE. */
struct filter {
	const char *operand;
	size_t name_length;
	bool matched;
};

static int compare_filters(const void *a, const void *b) {
	const struct filter *first = a;
	const struct filter *second = b;
	return first->name_length != second->name_length
	               ? (first->name_length < second->name_length ? -1 : 1)
	               : memcmp(first->operand, second->operand, first->name_length);
}

static bool passes(struct filter *filters, size_t count, const struct history_entry *entry) {
	struct filter key = {entry->name, strlen(entry->name), false};
	struct filter *at = bsearch(&key, filters, count, sizeof(key), compare_filters);
	if (at == nullptr) {
		return false;
	}
	while (at > filters && compare_filters(at - 1, &key) == 0) {
		at--;
	}
	char number[16];
	snprintf(number, sizeof(number), ":%d", entry->instance);
	bool passed = false;
	for (; at < filters + count && compare_filters(at, &key) == 0; at++) {
		const char *rest = at->operand + at->name_length;
		bool exact = *rest == '\0' || strcmp(rest, number) == 0;
		at->matched |= exact;
		passed |= exact || entry->instance < 0;
	}
	return passed;
}

/* A service that has left the config can still be named, as long as it has entries. */
static int select_entries(struct history_list *list, const struct session *session,
                          struct error *error) {
	size_t count = session->invocation.operand_count;
	struct filter *filters = calloc(count + 1, sizeof(*filters));
	if (filters == nullptr) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < count; i++) {
		const char *operand = session->invocation.operands[i];
		filters[i] = (struct filter){operand, strcspn(operand, ":"), false};
	}
	qsort(filters, count, sizeof(*filters), compare_filters);
	for (size_t i = 0; i < list->count; i++) {
		struct history_entry *entry = &list->entries[i];
		bool named = count == 0 || entry->name[0] == '\0' || passes(filters, count, entry);
		entry->removed = !named || entry->time_ms < session->invocation.since_ms;
	}
	int result = 0;
	for (size_t i = 0; result == 0 && i < count; i++) {
		struct target target;
		if (!filters[i].matched) {
			result = target_find(session->control->spec.core, filters[i].operand,
			                     &target, error);
		}
	}
	free(filters);
	return result;
}

void history_answer(struct session *session) {
	[[gnu::cleanup(history_list_finish)]] struct history_list list = {0};
	struct error error;
	bool json = session_has(session, OPTION_JSON);
	int result = history_load(logger_history(session->control->spec.logger), &list);
	if (result == 0) {
		result = select_entries(&list, session, &error);
	}
	if (result == 0 && !json) {
		result = history_list_fold(&list);
	}
	if (result == -ENOENT) {
		session_fail(session, RESULT_NO_SERVICE, "%s", error.text);
	} else if (result < 0) {
		session_fail(session, RESULT_FAILED, "the supervisor is out of memory");
	} else {
		[[gnu::cleanup(buf_finish)]] struct buf text = {0};
		history_show(&text, &list, json, session_has(session, OPTION_COLOR));
		session_print(session, CHANNEL_OUT, &text);
		session_ok(session);
	}
}
