#include "control/history_show.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "control/describe.h"
#include "os/account.h"

/* The label of an entry that concerns every service. */
#define SUPERVISOR_LABEL "lastcall"
constexpr size_t WORD_WIDTH = sizeof("starting") - 1;

/* The last user that was looked up. Most entries have the same one. */
struct user {
	int64_t uid;
	char name[64];
};

static const char *user_name(struct user *user, int64_t uid) {
	if (user->uid != uid) {
		const struct account *account = nullptr;
		struct error ignored;
		user->uid = uid;
		snprintf(user->name, sizeof(user->name), "%" PRId64, uid);
		if (account_find(user->name, nullptr, &account, &ignored) == 0) {
			snprintf(user->name, sizeof(user->name), "%s",
			         strchr(account->variables.items[0], '=') + 1);
		}
	}
	return user->name;
}

struct page {
	struct buf *text;
	size_t label_width;
	bool color;
	struct user user, login;
};

static bool is_summary(const struct history_entry *entry) {
	return entry->kind == HISTORY_OMITTED_REPEATS || entry->kind == HISTORY_OMITTED_OLDER;
}

static const char *kind_name(const struct history_entry *entry) {
	return entry->kind == HISTORY_STATE     ? "state"
	       : entry->kind == HISTORY_DEPLOY  ? "deploy"
	       : entry->kind == HISTORY_REQUEST ? "request"
	       : is_summary(entry)              ? "omitted"
	                                        : "note";
}

static struct label label_of(const struct history_entry *entry) {
	struct label label;
	snprintf(label.text, sizeof(label.text), entry->numbered ? "%s:%d" : "%s",
	         entry->name[0] != '\0' ? entry->name : SUPERVISOR_LABEL, entry->instance);
	return label;
}

static void add_summary(struct buf *text, const struct history_entry *entry) {
	buf_printf(text, "%" PRIu64 " %s up to here", entry->count,
	           entry->kind == HISTORY_OMITTED_REPEATS ? "repeats" : "entries");
	if (entry->failures > 0) {
		buf_printf(text, ", %" PRIu64 " of them failures", entry->failures);
	}
}

static void pad(struct buf *text, size_t used, size_t width) {
	buf_printf(text, "%*s", (int)(used < width ? width - used : 0) + 1, "");
}

static void add_word(struct page *page, const struct history_entry *entry) {
	const char *word = entry->kind == HISTORY_STATE ? entry->state : kind_name(entry);
	enum state state = 0;
	while (state < STATE_COUNT && strcmp(state_name(state), word) != 0) {
		state++;
	}
	if (state < STATE_COUNT) {
		describe_state(page->text, state, page->color);
	} else {
		buf_printf(page->text, page->color ? "\033[1m%s\033[0m" : "%s", word);
	}
	pad(page->text, strlen(word), WORD_WIDTH);
}

static void add_requester(struct page *page, const struct history_entry *entry) {
	buf_add_text(page->text, ", by ");
	if (entry->uid < 0) {
		buf_add_text(page->text, "an unknown user");
		return;
	}
	if (entry->login_uid >= 0 && entry->login_uid != entry->uid) {
		buf_printf(page->text, "%s as ", user_name(&page->login, entry->login_uid));
	}
	buf_add_text(page->text, user_name(&page->user, entry->uid));
}

static void add_line(struct page *page, const struct history_entry *entry) {
	struct buf *text = page->text;
	struct label label = label_of(entry);
	buf_add_time(text, entry->time_ms);
	buf_printf(text, " %s", label.text);
	pad(text, strlen(label.text), page->label_width);
	add_word(page, entry);
	if (is_summary(entry)) {
		add_summary(text, entry);
	}
	if (entry->role[0] != '\0') {
		buf_printf(text, "the %s instance: ", entry->role);
	}
	describe_text(text, entry->reason);
	if (entry->kind == HISTORY_REQUEST) {
		add_requester(page, entry);
	}
	if (entry->pid > 0) {
		buf_printf(text, " (pid %d)", entry->pid);
	}
	if (entry->output[0] != '\0') {
		buf_printf(text, "; last output: %s", entry->output);
	}
}

/* These two give null for what is empty or negative. */
static void add_text_member(struct buf *json, const char *key, const char *value) {
	buf_printf(json, ", \"%s\": %s", key, value[0] != '\0' ? "" : "null");
	if (value[0] != '\0') {
		buf_add_json(json, value, strlen(value));
	}
}

static void add_number_member(struct buf *json, const char *key, int64_t value) {
	buf_printf(json, value >= 0 ? ", \"%s\": %" PRId64 : ", \"%s\": null", key, value);
}

static void add_object(struct page *page, const struct history_entry *entry) {
	struct buf *json = page->text;
	bool request = entry->kind == HISTORY_REQUEST;
	int pid = entry->pid > 0 ? entry->pid : -1;
	buf_add_text(json, "{\"time\": \"");
	buf_add_time(json, entry->time_ms);
	buf_printf(json, "\", \"kind\": \"%s\"", kind_name(entry));
	add_text_member(json, "name", entry->name);
	add_number_member(json, "instance", entry->instance);
	add_number_member(json, "generation", entry->generation > 0 ? entry->generation : -1LL);
	add_text_member(json, "state", entry->state);
	add_number_member(json, "pid", request ? -1 : pid);
	add_text_member(json, "role", entry->role);
	add_text_member(json, "failure", entry->failure);
	if (is_summary(entry)) {
		buf_printf(json,
		           ", \"count\": %" PRIu64 ", \"failures\": %" PRIu64 ", \"reason\": \"",
		           entry->count, entry->failures);
		add_summary(json, entry);
		buf_add_char(json, '"');
	} else {
		add_text_member(json, "reason", entry->reason);
	}
	if (entry->output[0] != '\0') {
		add_text_member(json, "output", entry->output);
	}
	if (request) {
		add_text_member(json, "user",
		                entry->uid >= 0 ? user_name(&page->user, entry->uid) : "");
		add_number_member(json, "uid", entry->uid);
		add_text_member(json, "login",
		                entry->login_uid >= 0 ? user_name(&page->login, entry->login_uid)
		                                      : "");
		add_number_member(json, "client_pid", pid);
	}
	buf_add_char(json, '}');
}

void history_show(struct buf *text, const struct history_list *list, bool json, bool color) {
	struct page page = {.text = text, .color = color, .user.uid = -1, .login.uid = -1};
	for (size_t i = 0; !json && i < list->count; i++) {
		size_t width =
			list->entries[i].removed ? 0 : strlen(label_of(&list->entries[i]).text);
		page.label_width = width > page.label_width ? width : page.label_width;
	}
	for (size_t i = 0; i < list->count; i++) {
		if (!list->entries[i].removed) {
			(json ? add_object : add_line)(&page, &list->entries[i]);
			buf_add_char(text, '\n');
		}
	}
}
