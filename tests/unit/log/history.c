/* The history stays small, and a crash loop pushes out nothing but itself. */
#include "log/history.h"

#include <sys/stat.h>

#include "rig.h"

constexpr uint64_t CRASHES = 60000;

static void add(const char *name, enum history_kind kind, const char *reason) {
	struct history_entry entry = {.kind = kind, .name = name, .reason = reason};
	entry.failure = strstr(reason, "exited") != nullptr ? "crash" : nullptr;
	history_add(logger_history(rig.logger), &entry);
}

static void crash_loop(const char *name) {
	for (uint64_t i = 0; i < CRASHES; i++) {
		char reason[80];
		snprintf(reason, sizeof(reason), "exited with status 1; trying again in %ums",
		         (unsigned)i);
		add(name, HISTORY_STATE, reason);
		add(name, HISTORY_STATE, "again");
		if (i % 50 == 0) {
			settle();
		}
	}
	settle();
}

/* Counts the failures that it tells of, and joins the reasons of what is no repeat. */
static uint64_t read_back(bool folded, size_t *shown) {
	[[gnu::cleanup(history_list_finish)]] struct history_list list = {0};
	CHECK_NUMBER(history_load(logger_history(rig.logger), &list), 0);
	CHECK(!folded || history_list_fold(&list) == 0);
	uint64_t failures = 0;
	buf_clear(&rig.text);
	*shown = 0;
	for (size_t i = 0; i < list.count; i++) {
		const struct history_entry *entry = &list.entries[i];
		if (!entry->removed) {
			++*shown;
			failures += entry->failures + (entry->failure[0] != '\0');
			if (!entry->repeat) {
				buf_printf(&rig.text, "%s: %s\n", entry->name, entry->reason);
			}
		}
	}
	return failures;
}

static void a_crash_loop_pushes_out_only_itself(void) {
	add("quiet", HISTORY_STATE, "it has\tstarted\n");
	add("web", HISTORY_REQUEST, "upgrade web");
	add("web", HISTORY_DEPLOY, "reverted");
	crash_loop("web");
	add("web", HISTORY_STATE, "exited with status 2");
	logger_flush(rig.logger);
	rig_recover();
	crash_loop("other");

	struct stat file;
	CHECK(stat("state/history", &file) == 0 && file.st_size <= 2 << 20);
	size_t shown = 0;
	CHECK_NUMBER(read_back(false, &shown), 2 * CRASHES + 1);
	CHECK(shown > 10000);
	CHECK_NUMBER(read_back(true, &shown), 2 * CRASHES + 1);
	CHECK(shown < 40);
	CHECK(strstr(rig.text.data,
	             "quiet: it has started \nweb: upgrade web\nweb: reverted\n"
	             "web: exited with status 1; trying again in 0ms\n") == rig.text.data);
	CHECK(strstr(rig.text.data, "web: exited with status 2\n") != nullptr);
}

static void many_services_keep_within_the_bound(void) {
	for (unsigned i = 0; i < 100000; i++) {
		char name[32];
		snprintf(name, sizeof(name), "service-%u", i);
		add(name, HISTORY_STATE, "it has started");
		if (i % 100 == 0) {
			settle();
		}
	}
	settle();
	struct stat file;
	CHECK(stat("state/history", &file) == 0 && file.st_size <= 2 << 20);
	size_t shown = 0;
	read_back(false, &shown);
	CHECK(shown > 10000 && strstr(rig.text.data, "service-99999: ") != nullptr);
}

int main(void) {
	RUN(a_crash_loop_pushes_out_only_itself);
	RUN(many_services_keep_within_the_bound);
	return 0;
}
