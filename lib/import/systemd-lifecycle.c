/* When a unit is ready, what counts as a failure, and how it restarts and stops. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "import/quote.h"
#include "import/systemd-unit.h"

/* systemd's defaults. */
constexpr usec_t TIMEOUT_US = 90 * USEC_PER_SEC;
constexpr usec_t RESTART_US = 100 * USEC_PER_MS;
constexpr usec_t START_INTERVAL_US = 10 * USEC_PER_SEC;
constexpr int START_BURST = 5;
/* Every stop has a deadline. This one stands for "infinity". */
#define LONGEST_GRACE "24h"

static const char *duration(struct unit *unit, usec_t span) {
	return job_printf(unit->job, "%s", format_duration(span).text);
}

/* Of two keys for one setting, the later counts. */
static struct item *later(struct item *a, struct item *b) {
	return a == nullptr || (b != nullptr && b->order > a->order) ? b : a;
}

static usec_t take_timeout(struct unit *unit, const char *key, usec_t usual, struct item **item) {
	*item = later(unit_take(unit, key), unit_take(unit, "TimeoutSec"));
	usec_t span = unit_time(unit, *item, usual);
	return span == 0 ? USEC_NEVER : span;
}

static void import_type(struct unit *unit, struct item *item, const char *type) {
	struct block *block = unit->block;
	struct item *pid_file = unit_take(unit, "PIDFile");
	bool notifies = is_one_of(type, "notify notify-reload"),
	     forks = strcmp(type, "forking") == 0;
	if (notifies) {
		block_set(block, item, "ready", "notify");
		unit_take(unit, "NotifyAccess");
	} else if (forks || unit->oneshot) {
		block_set(block, item, "type", type);
	} else if (!is_one_of(type, "simple exec idle oneshot")) {
		block_note(block, item, "no equivalent; it counts as ready once it has started");
	}
	if (unit->has_socket && !notifies && !unit->oneshot) {
		block_set(block, item, "ready", "started");
	}
	if (forks && pid_file != nullptr) {
		const char *path = unit_expand(unit, pid_file, pid_file->value);
		path = path[0] == '/' || path[0] == MARK_VARIABLE
		               ? path
		               : job_printf(unit->job, "/run/%s", path);
		block_set(block, pid_file, "pid_file", quote_value(unit->job, path));
	} else if (pid_file != nullptr) {
		block_note(block, pid_file, "not needed, as the service does not fork");
	}

	usec_t span = take_timeout(unit, "TimeoutStartSec", unit->oneshot ? USEC_NEVER : TIMEOUT_US,
	                           &item);
	if ((notifies || forks || unit->oneshot) && span != USEC_NEVER) {
		block_set(block, item, unit->oneshot ? "timeout" : "ready_timeout",
		          duration(unit, span));
	}
	item = unit_take(unit, "WatchdogSec");
	span = unit_time(unit, item, 0);
	if (span != 0 && span != USEC_NEVER) {
		block_set(block, item, "watchdog", duration(unit, span));
		block_note(block, item, "a silent service is now stopped as usual, not by SIGABRT");
	}
}

/* systemd gives up after a burst of starts within an interval, which a long delay never fills. */
static void import_start_limit(struct unit *unit, usec_t delay) {
	struct section *head = unit_section(unit, "[Unit]");
	struct item *interval = later(later(section_take(head, "StartLimitIntervalSec"),
	                                    section_take(head, "StartLimitInterval")),
	                              unit_take(unit, "StartLimitInterval"));
	struct item *burst =
		later(section_take(head, "StartLimitBurst"), unit_take(unit, "StartLimitBurst"));
	int64_t count = START_BURST;
	struct error why;
	if (burst != nullptr && parse_number(burst->value, 0, UINT16_MAX, &count, &why) < 0) {
		block_note(unit->block, burst, "out of range, so there is no limit");
		return;
	}
	usec_t span = unit_time(unit, interval, START_INTERVAL_US);
	if (count > 0 && delay < span / count) {
		block_set(unit->block, burst, "restart_limit",
		          job_printf(unit->job, "%" PRId64, count));
	}
}

static void import_restart(struct unit *unit) {
	struct block *block = unit->block;
	struct item *item = unit_take(unit, "Restart");
	const char *policy = item != nullptr ? item->value : "no";
	if (is_one_of(policy, "on-abnormal on-abort on-watchdog")) {
		block_note(block, item, "it now restarts after any failure");
		policy = "on-failure";
	} else if (strcmp(policy, "on-success") == 0) {
		block_note(block, item, "it now restarts after a failure too");
		policy = "always";
	} else if (!is_one_of(policy, "no always on-failure")) {
		block_note(block, item, "not a policy; systemd ignores it too");
	}
	if (unit->oneshot && strcmp(policy, "always") == 0) {
		block_note(block, item, "it now restarts only after a failure");
		policy = "on-failure";
	}
	if (!is_one_of(policy, "always on-failure")) {
		policy = "never";
	}
	block_set_unless(block, item, "restart", policy, unit->oneshot ? "never" : "always");

	item = unit_take(unit, "RestartSec");
	struct item *longest = unit_take(unit, "RestartSteps") != nullptr
	                               ? unit_take(unit, "RestartMaxDelaySec")
	                               : nullptr;
	if (strcmp(policy, "never") == 0) {
		return;
	}
	usec_t delay = usec_min(unit_time(unit, item, RESTART_US), DURATION_MAX);
	usec_t max_delay = usec_min(unit_time(unit, longest, delay), DURATION_MAX);
	if (item != nullptr && delay > 0) {
		block_set_unless(block, item, "restart_delay", duration(unit, delay), "100ms");
		block_set_unless(block, later(item, longest), "restart_max_delay",
		                 duration(unit, max_delay > delay ? max_delay : delay), "30s");
	}
	if (delay > USEC_PER_SEC) {
		block_note(block, item, "after a long run, the first restart now comes at once");
	}
	import_start_limit(unit, delay);
}

/* The code that a name in SuccessExitStatus stands for, or -1. */
static int64_t named_code(const char *word) {
	static const struct {
		int first;
		const char *names[16];
	} ranges[] = {
		{0,
	         {"SUCCESS", "FAILURE", "INVALIDARGUMENT", "NOTIMPLEMENTED", "NOPERMISSION",
	          "NOTINSTALLED", "NOTCONFIGURED", "NOTRUNNING"}},
		{64,
	         {"USAGE", "DATAERR", "NOINPUT", "NOUSER", "NOHOST", "UNAVAILABLE", "SOFTWARE",
	          "OSERR", "OSFILE", "CANTCREAT", "IOERR", "TEMPFAIL", "PROTOCOL", "NOPERM",
	          "CONFIG"}},
	};
	for (size_t i = 0; i < COUNT_OF(ranges); i++) {
		for (int j = 0; ranges[i].names[j] != nullptr; j++) {
			if (strcmp(word, ranges[i].names[j]) == 0) {
				return ranges[i].first + j;
			}
		}
	}
	return -1;
}

/* To systemd, four signals end a service cleanly unless it is a oneshot. */
static void import_success_codes(struct unit *unit) {
	struct buf codes = {0};
	buf_add_text(&codes, unit->oneshot ? "0" : "0 HUP INT PIPE TERM");
	struct item *first = section_next(unit->service, "SuccessExitStatus", nullptr);
	for (struct item *item = first; item != nullptr;
	     item = section_next(unit->service, "SuccessExitStatus", item)) {
		const char *rest = item->value;
		for (const char *word; (word = unit_word(unit, item, &rest)) != nullptr;) {
			int64_t code = named_code(word);
			struct error why;
			if (code >= 0 || parse_number(word, 0, UINT8_MAX, &code, &why) == 0) {
				buf_printf(&codes, " %" PRId64, code);
			} else if (parse_signal(word, &(int){}, &why) == 0) {
				buf_printf(&codes, " %s", word);
			} else {
				block_note(unit->block, item, "%s is left out", word);
			}
		}
	}
	const char *listed = job_keep(unit->job, &codes);
	block_set_unless(unit->block, first, "success_codes",
	                 unit->failure_ignored ? "any" : listed, "0");
}

static void import_stop(struct unit *unit) {
	struct block *block = unit->block;
	struct item *item = unit_take(unit, "KillSignal");
	int signal;
	struct error why;
	if (item != nullptr && parse_signal(item->value, &signal, &why) < 0) {
		block_note(block, item, "left out: %s", why.text);
	} else if (item != nullptr) {
		block_set_unless(block, item, "stop_signal",
		                 job_printf(unit->job, "%s", format_signal(signal).text), "TERM");
	}
	usec_t grace = take_timeout(unit, "TimeoutStopSec", TIMEOUT_US, &item);
	if (grace == USEC_NEVER) {
		block_note(block, item,
		           "every stop has a deadline; " LONGEST_GRACE " stands in for none");
	}
	block_set_unless(block, item, "grace",
	                 grace == USEC_NEVER ? LONGEST_GRACE : duration(unit, grace), "10s");
	item = unit_take(unit, "KillMode");
	if (item == nullptr || strcmp(item->value, "control-group") == 0) {
		block_set(block, item, "stop_group", "yes");
	} else if (strcmp(item->value, "mixed") == 0) {
		block_note(block, item, "what the main process leaves now gets TERM before KILL");
	} else {
		block_note(block, item, "a stop now ends every process that the service started");
	}
}

void unit_import_lifecycle(struct unit *unit) {
	struct item *type = unit_take(unit, "Type");
	import_type(unit, type,
	            unit->scheduled   ? "oneshot"
	            : type != nullptr ? type->value
	                              : "simple");
	import_restart(unit);
	import_success_codes(unit);
	import_stop(unit);
}
